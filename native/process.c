#include "process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PF_EXITING 4

#ifndef SYS_pidfd_open /* older headers; the numbers are the same on every architecture */
#define SYS_pidfd_open 434
#define SYS_pidfd_send_signal 424
#endif

/* Reads the start of /proc/PID/NAME and ends it with NUL. Returns its size, or -1. */
ssize_t read_proc_file(pid_t pid, const char *name, char *into, size_t capacity) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
  int fd = open(path, O_RDONLY | O_CLOEXEC);
  ssize_t size = fd < 0 ? -1 : read(fd, into, capacity - 1);
  if (fd >= 0) close(fd);
  into[size < 0 ? 0 : size] = 0;
  return size;
}

bool read_process(pid_t pid, struct process *process) {
  char stat[1024];
  int threads;
  unsigned flags;
  read_proc_file(pid, "stat", stat, sizeof stat);
  const char *fields = strrchr(stat, ')'); /* the name before it may hold anything */
  if (!fields || sscanf(fields, ") %c %d %d %*s %*s %*s %u %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %d %*s %llu",
                        &process->state, &process->parent, &process->group, &flags, &threads, &process->started) != 6)
    return false;
  process->pid = pid;
  process->exiting = flags & PF_EXITING;
  process->ended = (process->state == 'Z' || process->state == 'X') && threads <= 1;
  return true;
}

enum role role_of(pid_t pid) {
  char name[32];
  read_proc_file(pid, "cmdline", name, sizeof name);
  if (!strcmp(name, "hawser-keeper")) return INNER_KEEPER;
  return !strcmp(name, "hawser-launcher") || !strcmp(name, "hawser-watchdog") ? INNER_GUARDIAN : ORDINARY;
}

static int open_pidfd(pid_t pid) {
#ifdef WITHOUT_NEW_KERNEL_FEATURES
  (void)pid;
  return errno = ENOSYS, -1;
#else
  return (int)syscall(SYS_pidfd_open, pid, 0);
#endif
}

/*
 * The only place that sends a signal. The pidfd is opened before the identity is checked, so the
 * signal cannot reach a later holder of the pid. A refusal (EPERM) shows as a survivor.
 */
void signal_process(const struct process *process, int signal) {
  if (process->pid <= 1) return;
  int pidfd = open_pidfd(process->pid);
  if (pidfd < 0 && errno == ESRCH) return;
  struct process now;
  if (read_process(process->pid, &now) && now.started == process->started && now.group != getpgrp()) {
    bool sent = pidfd >= 0 && (syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0) == 0 || errno == ESRCH);
    if (!sent) kill(process->pid, signal);
  }
  if (pidfd >= 0) close(pidfd);
}
