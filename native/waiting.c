/* A keeper with no command: one that was forked ahead of need, or is between two. */
#include <signal.h>
#include <unistd.h>

#include "events.h"
#include "keeper.h"
#include "system.h"

#define READ_LOOK_MS 100   /* nothing wakes us when the owner reads */
#define MAX_LISTENERS 4000 /* as many as the owner takes in one frame */

/* Any signal but SIGCONT and SIGCHLD, or the launcher's death, ends a keeper that has no command. */
static bool is_dismissed(const struct assignment *from) {
  for (int signal; (signal = next_signal(from->signals_fd));)
    if (signal != SIGCONT && signal != SIGCHLD) return true;
  return getppid() != from->launcher;
}

/*
 * What comes before the request was meant for the last command. A dismissed keeper stays while its report is unread,
 * because the owner's next write would fail and take the report with it. A request that wakes a bash is refused,
 * because no bash waits here, and its bare `bash` would succeed without running the script.
 */
bool await_request(const struct assignment *from, struct channel *owner, struct request *request) {
  for (bool dismissed = false; owner->fd >= 0;) {
    dismissed |= is_dismissed(from);
    for (struct frame frame; channel_next(owner, &frame);)
      if (frame.type == FRAME_REQUEST) return !dismissed && parse_request(frame, request) && !request->gate_text.size;
    channel_flush(owner);
    if (owner->fd < 0 || (dismissed && channel_is_read(owner))) break;
    struct pollfd fds[] = {{from->signals_fd, POLLIN, 0}, {owner->fd, channel_events(owner), 0}};
    wait_until(dismissed ? now_ms() + READ_LOOK_MS : NEVER, fds, 2);
    if (fds[1].revents & ~POLLOUT) channel_receive(owner);
  }
  return false;
}

/* The owner lists the listeners by itself unless this frame comes before FRAME_STARTED, which the command's process sends. */
void send_listeners(struct channel *owner) {
  double inodes[MAX_LISTENERS];
  ssize_t count = list_tcp_listeners(inodes, MAX_LISTENERS);
  if (count >= 0) channel_queue(owner, FRAME_LISTENERS, inodes, (size_t)count, NULL, 0);
  channel_flush(owner);
}
