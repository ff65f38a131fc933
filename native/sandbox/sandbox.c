/* The life of one command's sandbox in its keeper. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../events.h"
#include "../system.h"
#include "parts.h"

/* Root keeps the rights over files, users and its own processes: CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, SETGID, SETUID. */
#define ROOTS_CAPABILITIES 0xfbu
#define CAPABILITIES_VERSION 0x20080522u

union descriptor_message {
  struct cmsghdr header;
  char bytes[CMSG_SPACE(sizeof(int))];
};

bool has_namespaces(const struct sandbox *sandbox) { return sandbox->root >= 0; }

static size_t append_texts(struct buffer *into, char **texts) {
  size_t count = 0;
  for (; texts && texts[count]; count++) buffer_append(into, texts[count], strlen(texts[count]) + 1);
  return count;
}

/* The request's texts last only until the next frame. */
static bool copy_rules(struct sandbox *sandbox, const struct sandbox_request *request) {
  sandbox->rule_count = append_texts(&sandbox->texts, request->rules);
  size_t endpoint_count = append_texts(&sandbox->texts, request->endpoints);
  sandbox->rules = resize(NULL, (sandbox->rule_count + 1) * sizeof *sandbox->rules);
  sandbox->endpoints = resize(NULL, (endpoint_count + 1) * sizeof *sandbox->endpoints);
  char *text = sandbox->texts.data;
  for (size_t i = 0; i < sandbox->rule_count; i++, text += strlen(text) + 1) {
    if (!text[0] || text[1] != '/' || strlen(text) >= PATH_MAX) return errno = EINVAL, false;
    sandbox->rules[i] = (struct rule){(enum rule_kind)text[0], text + 1, strlen(text + 1), strrchr(text, '/') + 1, true, false};
  }
  for (size_t i = 0; i < endpoint_count; i++, text += strlen(text) + 1) sandbox->endpoints[i] = text;
  sandbox->endpoints[endpoint_count] = NULL;
  return true;
}

/* The identity is checked last, so the descriptors cannot be those of a later process with the same pid. */
static bool open_namespaces(struct sandbox *sandbox, const struct sandbox_request *request) {
  char path[32];
  struct process holder;
  snprintf(path, sizeof path, "/proc/%d", (pid_t)request->holder_pid);
  int folder = open(path, O_PATH | O_CLOEXEC), flags = O_RDONLY | O_CLOEXEC;
  bool opened = folder >= 0 && (sandbox->root = openat(folder, "root", O_PATH | O_CLOEXEC)) >= 0 &&
                (sandbox->pins = openat(folder, "cwd", O_PATH | O_CLOEXEC)) >= 0 &&
                (sandbox->user_namespace = openat(folder, "ns/user", flags)) >= 0 &&
                (sandbox->mount_namespace = openat(folder, "ns/mnt", flags)) >= 0 &&
                (sandbox->net_namespace = openat(folder, "ns/net", flags)) >= 0 &&
                (sandbox->ipc_namespace = openat(folder, "ns/ipc", flags)) >= 0 &&
                (!sandbox->is_early || (sandbox->mounts = openat(folder, "mountinfo", flags)) >= 0);
  int error = opened || errno == ENOENT ? ESRCH : errno;
  if (folder >= 0) close(folder);
  if (opened && read_process((pid_t)request->holder_pid, &holder) && (double)holder.started == request->holder_started) return true;
  return errno = error, false;
}

struct sandbox *open_sandbox(const struct sandbox_request *request, bool is_early) {
  struct sandbox *sandbox = resize(NULL, sizeof *sandbox);
  *sandbox = (struct sandbox){.root = -1, .pins = -1, .user_namespace = -1, .mount_namespace = -1, .net_namespace = -1, .ipc_namespace = -1,
                              .registry = -1, .ruleset = -1, .notices = -1, .handover = {-1, -1}, .users = 1, .look_at = NEVER,
                              .holder_pid = request->holder_pid, .holder_started = request->holder_started, .is_early = is_early, .mounts = -1,
                              .proxy_port = (unsigned)request->proxy_port, .proxy_client = (unsigned)request->proxy_client};
  pthread_mutex_init(&sandbox->lock, NULL);
  errno = EINVAL;
  if (request->registry && copy_rules(sandbox, request) && (sandbox->landlock_version = landlock_version()) > 0 &&
      (request->holder_pid < 1 || open_namespaces(sandbox, request)) &&
      (sandbox->registry = open(request->registry, O_PATH | O_CLOEXEC)) >= 0 &&
      socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sandbox->handover) == 0 && start_monitor(sandbox) &&
      (sandbox->ruleset = build_ruleset(sandbox)) >= 0)
    return sandbox;
  int error = errno;
  finish_entering(sandbox);
  close_sandbox(sandbox);
  return errno = error, NULL;
}

int open_inside(const struct sandbox *sandbox, const char *path, int flags) {
  return sandbox && has_namespaces(sandbox) ? openat(sandbox->root, path + 1, flags) : open(path, flags);
}

static bool join_namespaces(const struct sandbox *sandbox) {
  return setns(sandbox->user_namespace, CLONE_NEWUSER) == 0 && setns(sandbox->mount_namespace, CLONE_NEWNS) == 0;
}

/* With no_new_privs, not even root gets a capability back at exec. */
static bool drop_capabilities(void) {
  struct {
    uint32_t effective, permitted, inheritable;
  } sets[2];
  uint32_t header[] = {CAPABILITIES_VERSION, 0};
  if (syscall(SYS_capget, header, sets) < 0) return false;
  uint32_t kept = geteuid() == 0 ? sets[0].permitted & ROOTS_CAPABILITIES : 0;
  memset(sets, 0, sizeof sets);
  sets[0].effective = sets[0].permitted = kept;
  return syscall(SYS_capset, header, sets) == 0;
}

static bool send_descriptor(int socket, int fd) {
  union descriptor_message control = {.header = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
  memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
  struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1}, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  return sendmsg(socket, &message, 0) == 1;
}

static int receive_descriptor(int socket) {
  union descriptor_message control = {.bytes = {0}};
  int fd = -1;
  struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1}, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  if (recvmsg(socket, &message, MSG_CMSG_CLOEXEC) == 1 && control.header.cmsg_type == SCM_RIGHTS)
    memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
  return fd;
}

bool enter_sandbox(const struct sandbox *sandbox) {
  if (has_namespaces(sandbox) && !(join_namespaces(sandbox) && setns(sandbox->ipc_namespace, CLONE_NEWIPC) == 0)) return false;
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || syscall(CALL_LANDLOCK_RESTRICT, sandbox->ruleset, 0) < 0 || !drop_capabilities())
    return false;
  int notices = install_filter(sandbox->landlock_version);
  return notices >= 0 && send_descriptor(sandbox->handover[1], notices);
}

/*
 * The monitor may be about to cover a guarded folder, and a directory that was entered earlier would stay outside that
 * mount. So such a directory is entered again after the monitor's checks. The keeper's death ends the wait too.
 */
bool enter_directory(const struct sandbox *sandbox, const char *path) {
  char real[PATH_MAX];
  if (chdir(path) < 0) return false;
  if (!has_namespaces(sandbox)) return true;
  if (syscall(SYS_getcwd, real, sizeof real) > 0 && real[0] == '/') {
    const struct rule *rule = rule_for(sandbox, real);
    if (!rule || (rule->kind != PROTECTED && rule->kind != HIDDEN)) return true;
  }
  close(sandbox->handover[0]);
  return read(sandbox->handover[1], real, 1) == 0 && chdir(path) == 0;
}

/* If the command sent nothing, this ends the monitor's wait. */
void finish_entering(struct sandbox *sandbox) {
  if (sandbox->handover[1] >= 0) close(sandbox->handover[1]);
  sandbox->handover[1] = -1;
}

int take_notices(struct sandbox *sandbox) {
  shutdown(sandbox->handover[0], SHUT_WR);
  return sandbox->notices = receive_descriptor(sandbox->handover[0]);
}

static _Noreturn void work_inside(const struct sandbox *sandbox, int (*work)(const void *), const void *context, volatile int *error) {
  *error = join_namespaces(sandbox) && setns(sandbox->net_namespace, CLONE_NEWNET) == 0 ? work(context) : errno;
  _exit(0);
}

/* The result comes back in shared memory, because the keeper's main thread may be the one that reaps the child. */
int run_inside(const struct sandbox *sandbox, int (*work)(const void *context), const void *context) {
  volatile int error = ECHILD;
  pid_t pid = vfork();
  if (pid == 0) work_inside(sandbox, work, context, &error);
  if (pid < 0) return errno;
  waitpid(pid, NULL, 0);
  return error;
}

void queue_denials(struct sandbox *sandbox, struct channel *owner) {
  if (!sandbox) return;
  settle_guards(sandbox);
  pthread_mutex_lock(&sandbox->lock);
  if (sandbox->failure) channel_queue(owner, FRAME_FAILED, NUMBERS(STAGE_SANDBOX, sandbox->failure), NULL, 0);
  for (size_t size, *at = &sandbox->reported_bytes; *at < sandbox->denials.end; *at += 1 + sizeof size + size) {
    const char *denial = sandbox->denials.data + *at;
    memcpy(&size, denial + 1, sizeof size);
    channel_queue(owner, FRAME_DENIAL, NUMBERS(denial[0]), denial + 1 + sizeof size, size);
  }
  pthread_mutex_unlock(&sandbox->lock);
}

void close_sandbox(struct sandbox *sandbox) {
  if (!sandbox) return;
  settle_guards(sandbox);
  unregister_keeper(sandbox);
  release_sandbox(sandbox);
}

/* The keeper's main thread and the monitor each call this. The last one frees the sandbox. */
void release_sandbox(struct sandbox *sandbox) {
  pthread_mutex_lock(&sandbox->lock);
  bool is_last = --sandbox->users == 0;
  pthread_mutex_unlock(&sandbox->lock);
  if (!is_last) return;
  int fds[] = {sandbox->root,     sandbox->user_namespace, sandbox->mount_namespace, sandbox->net_namespace, sandbox->ipc_namespace,
               sandbox->registry, sandbox->ruleset,        sandbox->handover[0],     sandbox->pins,          sandbox->mounts};
  for (size_t i = 0; i < sizeof fds / sizeof *fds; i++)
    if (fds[i] >= 0) close(fds[i]);
  void *memory[] = {sandbox->rules, sandbox->endpoints, sandbox->texts.data, sandbox->granted.data,
                    sandbox->denials.data, sandbox->creators.data, sandbox};
  for (size_t i = 0; i < sizeof memory / sizeof *memory; i++) free(memory[i]);
}
