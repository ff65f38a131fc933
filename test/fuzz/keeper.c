/*
 * Gives any bytes to the keeper's readers, as if its owner had sent them. keeper.test.ts runs it with seeded inputs.
 * For a search by coverage:
 *
 *   clang -D_GNU_SOURCE -DLIBFUZZER -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
 *     -ffunction-sections -Wl,--gc-sections -Inative test/fuzz/{keeper,sandbox,forward,standby}.c \
 *     native/{wire,fields,setup,request,relay,terminal,forward,events,label,system/linux}.c \
 *     -o /tmp/fuzz && /tmp/fuzz -max_total_time=120
 */
#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "relay.h"
#include "setup.h"

bool check_sandbox(const struct sandbox_request *request, const char *path);
void begin_forwarding(void);
void check_forwarding(struct frame frame);
size_t end_forwarding(void);
bool check_standby(const void *stream, size_t size);

static size_t requests, sandboxes, reached_keepers, woken;

static bool is_inside(struct frame frame, const char *start, size_t size) {
  return start >= frame.data && start + size <= frame.data + frame.size;
}

static void check_texts(struct frame frame, char **texts) {
  for (; texts && *texts; texts++) assert(is_inside(frame, *texts, strlen(*texts) + 1));
}

/* Every number of a request is in its range, and every text lies inside the frame. */
static void check_request(struct frame frame) {
  struct request request;
  if (!parse_request(frame, &request)) return;
  requests++;
  assert(request.timeout_ms >= 0 && request.idle_ms >= 0 && request.grace_ms >= 0 && request.drain_ms >= 0);
  assert(request.umask >= 0 && request.umask <= 0777 && request.columns <= 65535 && request.argv[0] && request.envp);
  check_texts(frame, (char *[]){request.marker, request.cwd, request.search_path, NULL});
  check_texts(frame, request.argv);
  check_texts(frame, request.envp);
  assert(request.script.size == 0 || is_inside(frame, request.script.data, request.script.size));
  check_texts(frame, request.watched_paths);
  assert(request.gate_text.size == 0 || is_inside(frame, request.gate_text.data, request.gate_text.size));
  assert(request.limits.memory_bytes >= 0 && request.limits.processes >= 0 && request.limits.cpu_ms >= 0);
  check_texts(frame, request.sandbox.rules);
  check_texts(frame, request.sandbox.endpoints);
  check_texts(frame, (char *[]){request.sandbox.registry, NULL});
  if (request.sandbox.rules) sandboxes += check_sandbox(&request.sandbox, request.cwd);
  free_request(&request);
}

static void check_setup(struct frame frame) {
  struct setup parsed;
  if (!parse_setup(frame, &parsed)) return;
  assert(parsed.max_command_bytes >= 0 && parsed.max_command_bytes <= INT32_MAX);
  char **lists[] = {parsed.service_addresses, parsed.service_argv, parsed.service_envp};
  for (int i = 0; i < 3; i++) check_texts(frame, lists[i]), free(lists[i]);
}

/* In a copy of its exact size, because the channel's buffer has slack that would hide a read past the end. */
static void check_frame(struct frame frame) {
  char *copy = malloc(frame.size);
  frame.data = memcpy(copy, frame.data, frame.size);
  struct relay relay = {.pipes.master = -1};
  check_request(frame);
  check_setup(frame);
  check_forwarding(frame);
  relay_take_frame(&relay, frame);
  assert(relay.credit >= 0 && relay.tails[0].wanted <= MAX_FRAME_BYTES && relay.tails[1].wanted <= MAX_FRAME_BYTES);
  char *string = frame_string(&frame);
  assert(!string || frame.data == strchr(string, 0) + 1);
  free(relay.input.data);
  free(copy);
}

/* The first byte chooses the size of the pieces in which the rest arrives. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  int ends[2];
  if (size-- == 0) return 0;
  size_t piece = 1 + (size_t)data[0] * data[0], sent = 0, taken = 0;
  data++;
  woken = check_standby(data, size);
  assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  struct channel channel = {.fd = ends[0]};
  assert(prepare_socket(channel.fd));
  begin_forwarding();
  for (ssize_t wrote; sent < size && channel.fd >= 0; sent += (size_t)wrote) {
    assert((wrote = write(ends[1], data + sent, piece < size - sent ? piece : size - sent)) > 0);
    channel_receive(&channel);
    for (struct frame frame; channel_next(&channel, &frame); check_frame(frame))
      channel_queue(&channel, frame.type, NULL, 0, frame.data, frame.size), taken += HEADER_BYTES + frame.size;
  }
  /* The frames, written again, are the stream. What is left is part of one, and only too long a one closes. */
  uint32_t length = 0;
  assert(taken <= sent && channel.out.end == taken && (taken == 0 || memcmp(channel.out.data, data, taken) == 0));
  if (sent - taken >= HEADER_BYTES) memcpy(&length, data + taken + 1, sizeof length);
  assert(sent - taken < HEADER_BYTES + (size_t)length && (channel.fd < 0) == (length > MAX_FRAME_BYTES));
  reached_keepers = end_forwarding();
  channel_close(&channel);
  close(ends[1]);
  free(channel.in.data);
  free(channel.out.data);
  return 0;
}

#ifndef LIBFUZZER
/* Stdin has the inputs, each after its size in 32 bits. For each, prints its counts of requests, sandboxes, keepers and woken bashes. */
int main(void) {
  setlinebuf(stdout);
  for (uint32_t size; fread(&size, sizeof size, 1, stdin) == 1; requests = sandboxes = 0) {
    uint8_t *input = malloc(size);
    assert(fread(input, 1, size, stdin) == size);
    LLVMFuzzerTestOneInput(input, size);
    free(input);
    printf("%zu %zu %zu %zu\n", requests, sandboxes, reached_keepers, woken);
  }
}
#endif
