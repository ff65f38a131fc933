/* A thread of the keeper's answers the command's watched calls, so a slow file system cannot hold up a deadline. */
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "../events.h"
#include "parts.h"

#define STACK_BYTES (256 << 10)
#define LANDLOCK_OF_LINUX_6_12 6

void answer_notice(int notices, uint64_t id, int result) {
  struct notice_answer answer = {.id = id, .error = result > 0 ? -result : 0, .flags = result == LET_RUN ? LET_CALL_RUN : 0};
  if (result != ANSWERED) notice_ioctl(notices, ANSWER_NOTICE, &answer);
}

ssize_t read_memory(const struct notice *notice, uint64_t address, void *into, size_t size) {
  return process_vm_readv((pid_t)notice->pid, &(struct iovec){into, size}, 1, &(struct iovec){(void *)address, size}, 1, 0);
}

/* The thread inherits the keeper's signal mask, which blocks everything. */
bool start_thread(void *(*work)(void *), void *context) {
  pthread_t thread;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  int error = pthread_create(&thread, &attributes, work, context);
  pthread_attr_destroy(&attributes);
  return error == 0;
}

static int handle(struct sandbox *sandbox, const struct notice *notice) {
  note_progress(sandbox, notice);
  for (const struct file_call *call = FILE_CALLS; call != FILE_CALLS + FILE_CALL_COUNT; call++)
    if (call->number == notice->number) return on_file_call(sandbox, notice, call);
  switch (notice->number) {
  case SYS_socket: return on_socket(sandbox, notice);
  case SYS_socketpair: return EOPNOTSUPP; /* of UDP sockets */
  case SYS_connect: return on_connect(sandbox, notice);
  case SYS_listen: return on_listen(sandbox, notice);
  case SYS_sendto: return on_send_to(sandbox, notice);
  default: return on_process_call(sandbox, notice);
  }
}

/*
 * The descriptor hangs up when the last process with the filter has ended. From Linux 6.11, that also ends a wait for a
 * notice, which saves a `poll` for each.
 */
static void answer_all(struct sandbox *sandbox) {
  /* From Linux 6.6, the caller and this thread then take turns on one processor, which is several times faster. */
  notice_ioctl(sandbox->notices, SET_NOTICE_FLAGS, WAKE_ON_SAME_CPU);
  bool may_skip_poll = sandbox->landlock_version >= LANDLOCK_OF_LINUX_6_12, received = true;
  for (struct pollfd notices = {sandbox->notices, POLLIN, 0}; !(notices.revents & POLLHUP);) {
    struct notice notice = {0};
    double due = follow_guards(sandbox);
    notices.revents = may_skip_poll && received && due == NEVER ? POLLIN : 0;
    if (!notices.revents) wait_until(due, &notices, 1);
    if (!(notices.revents & POLLIN)) continue;
    if ((received = notice_ioctl(notices.fd, RECEIVE_NOTICE, &notice) == 0)) answer_notice(notices.fd, notice.id, handle(sandbox, &notice));
  }
}

/* The checks run beside the command's start. It can open no file before they are done, and none at all if they fail. */
static void *run_monitor(void *context) {
  struct sandbox *sandbox = context;
  int failure = check_guards(sandbox) && (sandbox->is_early || register_keeper(sandbox)) ? 0 : errno;
  pthread_mutex_lock(&sandbox->lock);
  sandbox->failure = failure;
  pthread_mutex_unlock(&sandbox->lock);
  if (take_notices(sandbox) >= 0 && !failure) answer_all(sandbox);
  if (sandbox->notices >= 0) close(sandbox->notices);
  release_sandbox(sandbox);
  return NULL;
}

bool start_monitor(struct sandbox *sandbox) {
  sandbox->users++;
  return start_thread(run_monitor, sandbox) || (sandbox->users--, errno = EAGAIN, false);
}
