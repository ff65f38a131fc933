#include "standby.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "events.h"
#include "label.h"
#include "setup.h"
#include "system.h"

#define PAUSE_NS 50000

/* All that bash's start took from a path. It is zero for a path that is missing. A folder's contents do not count. */
struct finding {
  long long device, inode, mode, user, group, size, changed;
};

/* With a sandbox, the path is looked up as its commands see it. */
static struct finding look_at(const struct sandbox *sandbox, const char *path) {
  struct stat file;
  int fd = sandbox ? find_inside(sandbox, path) : -1;
  bool exists = sandbox ? fd >= 0 && fstat(fd, &file) == 0 : stat(path, &file) == 0;
  if (fd >= 0) close(fd);
  if (!exists) return (struct finding){0};
  struct finding found = {(long long)file.st_dev, (long long)file.st_ino, file.st_mode, file.st_uid, file.st_gid, 0, 0};
  if (!S_ISDIR(file.st_mode)) found.size = file.st_size, found.changed = file.st_ctime;
  return found;
}

/* Remembers what is at the path with which `paths` ends. */
static struct finding note_path(struct standby *standby, size_t at) {
  struct finding found = look_at(standby->sandbox, standby->paths.data + at);
  buffer_append(&standby->found, &found, sizeof found);
  return found;
}

static void watch(struct standby *standby, const char *path) {
  size_t at = standby->paths.end;
  buffer_append(&standby->paths, path, strlen(path) + 1);
  note_path(standby, at);
}

/* Watches each place on the search path, up to the first that has the program. Returns false if none has. */
static bool watch_search(struct standby *standby, const struct request *request) {
  for (const char *folder = request->search_path, *end;; folder = end + 1) {
    end = folder + strcspn(folder, ":");
    standby->program_at = standby->paths.end;
    buffer_append(&standby->paths, folder, (size_t)(end - folder));
    buffer_append(&standby->paths, "/", 1);
    buffer_append(&standby->paths, request->argv[0], strlen(request->argv[0]) + 1);
    if (note_path(standby, standby->program_at).mode) return true;
    if (!*end) return false;
  }
}

/* A script that stands in for bash may do anything before it starts the real one, so it must not run early. */
static bool is_binary(const char *path) {
  char magic[4] = "";
  int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  bool is_elf = fd >= 0 && read(fd, magic, sizeof magic) == sizeof magic && memcmp(magic, "\177ELF", sizeof magic) == 0;
  if (fd >= 0) close(fd);
  return is_elf;
}

/*
 * Code that a sandboxed command has planted must not run outside any call. So bash is started from its real folder, which
 * no command can change, and not through a search path or a link that one could change after our look.
 */
static bool find_safe_folder(const struct standby *standby, const char *name, char folder[PATH_MAX]) {
  if (!find_unwritable(standby->sandbox, standby->paths.data + standby->program_at, folder) || !is_binary(folder)) return false;
  char *slash = strrchr(folder, '/');
  *slash = 0;
  return folder[0] && !strchr(folder, ':') && strcmp(slash + 1, name) == 0;
}

static void pause_briefly(void) { nanosleep(&(struct timespec){0, PAUSE_NS}, NULL); }

static void kill_bash(const struct standby *standby) {
  struct process bash;
  if (read_child(standby->bash.pid, getpid(), &bash)) signal_process(&bash, SIGKILL);
}

/* Bash has run nothing, so it has no children. After a failure code, the launcher stops whatever is left. */
static _Noreturn void dismiss(const struct standby *standby) {
  kill_bash(standby);
  close_sandbox(standby->sandbox);
  for (double until = now_ms() + setup.settle_ms; now_ms() < until; pause_briefly())
    if (waitpid(-1, NULL, WNOHANG | ANY_CHILD) < 0 && errno == ECHILD) _exit(0);
  _exit(1);
}

/* The paths are looked at before bash starts, so a change during its start shows too. */
void start_standby(struct standby *standby, const struct request *request, struct tree *tree) {
  int gate[2];
  char folder[PATH_MAX];
  struct request early = *request;
  *standby = (struct standby){.since = now_ms(), .until = now_ms() + request->timeout_ms};
  if (!SYSTEM.adopts_orphans || request->columns >= 1 || !request->capture_state) _exit(0);
  if (request->sandbox.rules && !(standby->sandbox = open_sandbox(&request->sandbox, true))) _exit(0);
  standby->mounts = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
  uname(&standby->system);
  watch(standby, request->cwd);
  for (char **path = request->watched_paths; *path; path++) watch(standby, *path);
  if (!watch_search(standby, request)) _exit(0);
  if (standby->sandbox) early.search_path = folder;
  if (standby->sandbox ? !find_safe_folder(standby, request->argv[0], folder) : !is_binary(standby->paths.data + standby->program_at)) _exit(0);
  if (!open_pipe_ends(gate) || dup2(gate[0], GATE_FD) < 0) _exit(0);
  close(gate[0]);
  standby->gate = gate[1];
  write_label(request->marker, SIGN_WAITING);
  standby->bash.pid = start_command(&early, -1, &standby->pipes, tree, &standby->sandbox);
  close(GATE_FD);
}

/* A bash that is still starting is waited for. One that was just killed or stopped is awake too, and never sleeps again. */
static bool is_asleep(struct standby *standby) {
  for (double until = now_ms() + setup.quick_ms; read_process(standby->bash.pid, &standby->bash); pause_briefly()) {
    if (standby->bash.state != 'R' && standby->bash.state != 'D') return standby->bash.state == 'S';
    if (now_ms() > until) break;
  }
  return false;
}

/* Whether the link `name` of bash's folder in /proc leads to the file that `path` does. */
static bool bash_has(const struct standby *standby, const char *name, const char *path) {
  char link[48];
  snprintf(link, sizeof link, "/proc/%d/%s", standby->bash.pid, name);
  struct finding held = look_at(NULL, link), named = look_at(standby->sandbox, path);
  return held.mode && held.device == named.device && held.inode == named.inode;
}

/* A warning at bash's start, as of a missing locale, may have been mended since. A mount shows as POLLPRI. */
static bool is_as_new(struct standby *standby) {
  struct utsname system = {0};
  struct pollfd news[] = {{standby->mounts, POLLPRI, 0}, {standby->pipes.output[0], POLLIN, 0}, {standby->pipes.output[1], POLLIN, 0}};
  if (!is_asleep(standby) || poll_descriptors(news, 3, 0) != 0) return false;
  if (uname(&system) < 0 || strcmp(system.nodename, standby->system.nodename) != 0) return false;
  const char *before = standby->found.data;
  for (size_t at = 0; at < standby->paths.end; at += strlen(standby->paths.data + at) + 1, before += sizeof(struct finding)) {
    struct finding now = look_at(standby->sandbox, standby->paths.data + at);
    if (memcmp(&now, before, sizeof now) != 0) return false;
  }
  return bash_has(standby, "cwd", standby->paths.data) && bash_has(standby, "exe", standby->paths.data + standby->program_at);
}

/* SIGCHLD means that bash has ended or was stopped. */
static bool was_disturbed(const struct assignment *from) {
  for (int signal; (signal = next_signal(from->signals_fd));)
    if (signal != SIGCONT) return true;
  return getppid() != from->launcher;
}

static struct frame await_frame(struct standby *standby, const struct assignment *from, struct channel *owner) {
  struct frame frame;
  while (!channel_next(owner, &frame)) {
    if (owner->fd < 0) dismiss(standby); /* a frame was too long */
    struct pollfd fds[] = {{from->signals_fd, POLLIN, 0}, {owner->fd, POLLIN, 0}};
    wait_until(standby->until, fds, 2);
    if (fds[1].revents) channel_receive(owner);
    if (owner->fd < 0 || now_ms() >= standby->until || (fds[0].revents && was_disturbed(from))) dismiss(standby);
  }
  return frame;
}

/* FRAME_CHECK lets the keeper do its part of a call while the owner is still planning the script. */
void await_script(struct standby *standby, const struct assignment *from, struct channel *owner, struct request *request) {
  struct frame frame;
  bool was_checked = false;
  free_request(request);
  for (; (frame = await_frame(standby, from, owner)).type == FRAME_CHECK; was_checked = true) {
    if (!is_as_new(standby)) dismiss(standby);
    send_listeners(owner);
  }
  if (!parse_request(frame, request) || !request->sandbox.rules != !standby->sandbox) dismiss(standby);
  if (request->gate_text.size == 0 || request->gate_text.size > PIPE_BUF) dismiss(standby);
  if (was_checked && request->is_checked) request->note_listeners = false;
  else if (!is_as_new(standby)) dismiss(standby);
  if (standby->sandbox && !claim_sandbox(standby->sandbox, &request->sandbox, standby->bash.pid, standby->paths.data)) dismiss(standby);
  if (pwrite(standby->pipes.script, request->script.data, request->script.size, 0) != (ssize_t)request->script.size) dismiss(standby);
}

/* The text is short enough for the empty pipe to take it whole. */
pid_t wake_standby(struct standby *standby, const struct request *request, struct channel *owner, struct pipes *pipes, struct sandbox **sandbox) {
  pid_t pid = standby->bash.pid;
  show_wait(now_ms() - standby->since);
  channel_queue(owner, FRAME_STARTED, NUMBERS(pid, (double)standby->bash.started), NULL, 0);
  channel_flush(owner);
  if (owner->fd < 0 || buffer_size(&owner->out) > 0) dismiss(standby);
  if (write(standby->gate, request->gate_text.data, request->gate_text.size) < 0) kill_bash(standby);
  close(standby->gate);
  close(standby->mounts);
  free(standby->paths.data);
  free(standby->found.data);
  *pipes = standby->pipes;
  *sandbox = standby->sandbox;
  *standby = (struct standby){0};
  return pid;
}
