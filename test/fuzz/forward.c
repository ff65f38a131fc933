/* Part of keeper.c's program. It gives frames to a forwarder whose keepers are pipes, and compares it with a model. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "forward.h"

enum { CONNECTIONS = 3 };

static struct {
  int fd;
  bool is_closed;
  struct buffer expected;
  struct slot slot;
} keepers[CONNECTIONS];
static struct forwarder forwarder;
static double selected;

void begin_forwarding(void) {
  forwarder = (struct forwarder){0};
  selected = 0;
  memset(keepers, 0, sizeof keepers);
  for (int i = 0, ends[2]; i < CONNECTIONS; i++) {
    assert(pipe(ends) == 0 && prepare_socket(ends[1]));
    keepers[i].fd = ends[0];
    keepers[i].slot.forwarded = true;
    forward_add(&forwarder, i + 1, ends[1], &keepers[i].slot);
  }
}

void check_forwarding(struct frame frame) {
  double id = -1;
  if (frame.size >= sizeof id) memcpy(&id, frame.data, sizeof id);
  bool names_one = (frame.type == FRAME_SELECT || frame.type == FRAME_CLOSE) && id >= 0;
  assert(forward_take_frame(&forwarder, frame) == (names_one || frame.type == FRAME_DATA));
  forward_flush(&forwarder);
  if (names_one && frame.type == FRAME_SELECT) selected = id;
  for (int i = 0; i < CONNECTIONS; i++) {
    keepers[i].is_closed |= frame.type == FRAME_CLOSE && id == i + 1;
    assert(keepers[i].slot.forwarded == !keepers[i].is_closed);
    if (frame.type == FRAME_DATA && selected == i + 1 && !keepers[i].is_closed) buffer_append(&keepers[i].expected, frame.data, frame.size);
  }
}

/* Each keeper got its own bytes, as far as a pipe holds them, and no others. Returns how many keepers got any. */
size_t end_forwarding(void) {
  size_t reached = 0;
  forward_close_all(&forwarder);
  for (int i = 0; i < CONNECTIONS; i++) {
    char got[4096];
    size_t size = keepers[i].expected.end < sizeof got ? keepers[i].expected.end : sizeof got;
    assert(read(keepers[i].fd, got, sizeof got) == (ssize_t)size && (size == 0 || !memcmp(got, keepers[i].expected.data, size)));
    reached += size > 0;
    close(keepers[i].fd);
    free(keepers[i].expected.data);
  }
  free(forwarder.connections);
  return reached;
}
