#include "events.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

#define LONGEST_POLL_MS 1e9

double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

double earliest(double a, double b) { return a < b ? a : b; }

/* May return early: callers look at the clock themselves. */
void wait_until(double deadline_ms, struct pollfd *fds, nfds_t count) {
  double left_ms = earliest(deadline_ms - now_ms(), LONGEST_POLL_MS);
  if (poll(fds, count, left_ms <= 0 ? 0 : (int)left_ms + 1) < 0 && errno != EINTR && errno != ENOMEM) _exit(errno);
}

/*
 * Blocks every signal and delivers it through a descriptor instead, which serves each forked keeper too.
 * Dispositions are reset because an ignored signal would stay ignored in every command.
 */
int open_signals(void) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, NULL);
  for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
  return signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
}

/* Returns 0 when none is pending. */
int next_signal(int signals_fd) {
  struct signalfd_siginfo info;
  return read(signals_fd, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : 0;
}
