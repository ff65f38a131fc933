/*
 * A sandbox that is opened ahead of its call, for a bash that waits. Until the call, its keeper is not in the registry, so
 * the sandbox's other commands cannot signal, limit or reschedule that bash. Landlock keeps them from its descriptors.
 */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "parts.h"

int find_inside(const struct sandbox *sandbox, const char *path) {
  struct open_options options = {O_PATH | O_CLOEXEC, 0, IN_ROOT};
  if (!has_namespaces(sandbox)) return open(path, O_PATH | O_CLOEXEC);
  return (int)syscall(CALL_OPENAT2, sandbox->root, path, &options, sizeof options);
}

/* The sandbox's own /dev/shm is writable without a rule. */
bool find_unwritable(const struct sandbox *sandbox, const char *path, char real[PATH_MAX]) {
  int fd = find_inside(sandbox, path);
  if (fd < 0) return false;
  bool is_named = path_of(fd, real);
  close(fd);
  return is_named && real[0] == '/' && !is_at_or_below(real, "/dev", 4) && !allows_writing(rule_for(sandbox, real));
}

static bool has_same_rules(const struct sandbox *sandbox, const struct sandbox_request *request) {
  size_t at = 0;
  for (; at < sandbox->rule_count; at++)
    if (!request->rules[at] || strcmp(request->rules[at], sandbox->rules[at].path - 1) != 0) return false;
  return !request->rules[at];
}

static bool has_same_endpoints(const struct sandbox *sandbox, const struct sandbox_request *request) {
  char **ours = sandbox->endpoints, **theirs = request->endpoints ? request->endpoints : &(char *){NULL};
  while (*ours && *theirs && strcmp(*ours, *theirs) == 0) ours++, theirs++;
  return !*ours && !*theirs;
}

static bool has_same_registry(const struct sandbox *sandbox, const struct sandbox_request *request) {
  struct stat held, named;
  return request->registry && fstat(sandbox->registry, &held) == 0 && stat(request->registry, &named) == 0 &&
         held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

static bool is_asked_for(const struct sandbox *sandbox, const struct sandbox_request *request) {
  return request->rules && request->holder_pid == sandbox->holder_pid && request->holder_started == sandbox->holder_started &&
         request->proxy_port == sandbox->proxy_port && has_same_rules(sandbox, request) && has_same_endpoints(sandbox, request) &&
         has_same_registry(sandbox, request);
}

/* One folder can be seen through a writable mount and through a read-only one. */
static bool is_in_same_mount(const struct sandbox *sandbox, pid_t bash, const char *cwd) {
  char link[32];
  struct file_status held, named;
  snprintf(link, sizeof link, "/proc/%d/cwd", bash);
  int fd = find_inside(sandbox, cwd);
  if (fd < 0) return false;
  bool is_known = syscall(SYS_statx, AT_FDCWD, link, 0, WITH_MOUNT, &held) == 0 && syscall(SYS_statx, fd, "", AT_EMPTY_PATH, WITH_MOUNT, &named) == 0;
  close(fd);
  return is_known && held.mask & named.mask & WITH_MOUNT && held.mount == named.mount;
}

/* Anything that bash's start was refused, or may have created, would be charged to a call that had not begun. */
static bool start_afresh(struct sandbox *sandbox, unsigned proxy_client) {
  pthread_mutex_lock(&sandbox->lock);
  bool is_clean = !sandbox->failure && sandbox->denial_count == 0 && sandbox->creators.end == 0;
  for (size_t i = 0; is_clean && i < sandbox->rule_count; i++) sandbox->rules[i].existed = true;
  sandbox->proxy_client = proxy_client;
  pthread_mutex_unlock(&sandbox->lock);
  return is_clean;
}

/* The guards are checked as for any new command. A mount that this adds, or that was added or lost earlier, shows as POLLPRI. */
bool claim_sandbox(struct sandbox *sandbox, const struct sandbox_request *request, pid_t bash, const char *cwd) {
  return is_asked_for(sandbox, request) && start_afresh(sandbox, (unsigned)request->proxy_client) && check_guards(sandbox) &&
         poll(&(struct pollfd){sandbox->mounts, POLLPRI, 0}, 1, 0) == 0 && has_same_grants(sandbox) &&
         is_in_same_mount(sandbox, bash, cwd) && register_keeper(sandbox);
}
