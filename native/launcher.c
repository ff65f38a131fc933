/* The launcher: forks a keeper for each of its owner's connections, and cleans up after both. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "events.h"
#include "forward.h"
#include "members.h"
#include "remove.h"
#include "service.h"
#include "setup.h"
#include "slots.h"
#include "stale.h"
#include "system.h"

#define ROLE "launcher"
#define OWNER_FD 3           /* the launcher's control channel, and each keeper's connection */
#define ADDRESS_BYTES 108    /* all of sun_path */
#define SHORT_ADDRESS_BYTES 48
#define RELEASED_LOOK_MS 100 /* a keeper that releases its tree does not tell us */

struct launcher {
  struct channel owner; /* the control channel, which closes when the owner ends */
  pid_t owner_pid;
  int signals_fd;
  char *title;
  char token[TOKEN_BYTES];
  struct slots slots;
  struct forwarder forwarder;
  struct listening direct, services;
  struct buffer folders; /* NUL-terminated paths */
  struct pollfd *watched;
};

static _Noreturn void become_keeper(struct launcher *l, int owner_fd, volatile struct slot *slot, pid_t launcher) {
  strncpy(l->title, "hawser-keeper", strlen(l->title));
  listening_close(&l->direct);
  listening_close(&l->services);
  for (size_t i = 0; i < l->forwarder.count; i++) close(l->forwarder.connections[i].keeper.fd);
  close(l->signals_fd);
  /* With a low number, the connection is out of the way of the descriptors that a command gets. */
  if (dup2(owner_fd, OWNER_FD) < 0 || close(owner_fd) < 0 || !prepare_socket(OWNER_FD)) _exit(0);
  int signals_fd = become_guardian("hawser-keeper") ? open_signals() : -1;
  if (signals_fd < 0) {
    send_at_once(OWNER_FD, FRAME_FAILED, NUMBERS(STAGE_SET_UP, errno));
    _exit(0);
  }
  keep_command((struct assignment){OWNER_FD, signals_fd, launcher, l->token, slot});
}

/* `our_end` is the launcher's end of a forwarded connection, or -1. Returns the keeper's slot, or NULL with errno set. */
static volatile struct slot *fork_keeper(struct launcher *l, int owner_fd, int our_end) {
  volatile struct slot *slot = claim_slot(&l->slots);
  if (!slot) return NULL;
  slot->forwarded = our_end >= 0;
  struct trail *trail;
  if (!open_trail(&trail)) return NULL;
  slot->trail = trail;
  pid_t launcher = getpid(), pid = fork();
  if (pid < 0) return close_trail(trail), NULL;
  settle_trail(trail, pid == 0);
  if (pid == 0 && our_end >= 0) close(our_end);
  if (pid == 0) become_keeper(l, owner_fd, slot, launcher);
  slot->pid = pid;
  setpgid(pid, pid);
  return slot;
}

static void accept_direct(struct launcher *l, int listener) {
  pid_t peer;
  int fd = accept_our_user(listener, &peer);
  if (fd < 0) return;
  if (peer == l->owner_pid && !fork_keeper(l, fd, -1)) send_at_once(fd, FRAME_FAILED, NUMBERS(STAGE_SET_UP, errno));
  close(fd);
}

static void open_forwarded(struct launcher *l, double id) {
  int ends[2] = {-1, -1};
  bool paired = socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && prepare_socket(ends[0]);
  volatile struct slot *slot = paired ? fork_keeper(l, ends[1], ends[0]) : NULL;
  if (slot) forward_add(&l->forwarder, id, ends[0], slot);
  else forward_refuse(&l->forwarder, id, errno);
  if (!slot) close(ends[0]);
  close(ends[1]);
}

static void remove_folders(const struct launcher *l) {
  for (size_t at = 0; at < l->folders.end; at += strlen(l->folders.data + at) + 1)
    remove_folder(l->folders.data + at);
}

/* A checkpoint guards a file with this name. The time of the file's folder then shows when the last command stopped. */
static void date_markers(const struct launcher *l) {
  for (size_t at = 0; at < l->folders.end; at += strlen(l->folders.data + at) + 1) {
    char *slash = strrchr(l->folders.data + at, '/');
    if (strcmp(slash, "/owner-is-alive") != 0) continue;
    *slash = 0;
    (void)utimensat(AT_FDCWD, l->folders.data + at, NULL, AT_SYMLINK_NOFOLLOW); /* it is gone if no command ran */
    *slash = '/';
  }
}

static void take_frames(struct launcher *l) {
  double id;
  for (struct frame frame; channel_next(&l->owner, &frame);) {
    if (forward_take_frame(&l->forwarder, frame)) continue;
    if (frame.type == FRAME_OPEN && frame_numbers(&frame, &id, 1)) open_forwarded(l, id);
    char *path = frame.type == FRAME_FOLDER ? frame_string(&frame) : NULL;
    if (path && path[0] == '/') buffer_append(&l->folders, path, strlen(path) + 1);
  }
  if (l->owner.fd >= 0) return;
  forward_close_all(&l->forwarder);
  remove_folders(l);
}

/* The owner sends the set-up as it starts us. The frame is copied, because the set-up points into it. */
static bool receive_setup(struct launcher *l) {
  struct frame frame;
  while (!channel_next(&l->owner, &frame)) {
    if (l->owner.fd < 0) return errno = EPIPE, false;
    wait_until(NEVER, &(struct pollfd){l->owner.fd, POLLIN, 0}, 1);
    channel_receive(&l->owner);
  }
  frame.data = memcpy(resize(NULL, frame.size + 1), frame.data, frame.size);
  return parse_setup(frame, &setup) || (errno = EPROTO, false);
}

/*
 * A direct connection is faster than a forwarded one, so the launcher offers addresses for those where it can. Node 20
 * reaches only an abstract name that fills sun_path, and Bun only a shorter one. Anybody can bind such a name once we
 * are dead, so each keeper greets the owner with a token that only the control channel has carried.
 */
static bool announce(struct launcher *l) {
  char address[ADDRESS_BYTES + 1] = "@hawser-";
  size_t prefix = strlen(address);
  if (getentropy(l->token, TOKEN_BYTES) < 0 || getentropy(address + prefix, ADDRESS_BYTES - prefix) < 0) return false;
  for (size_t i = prefix; i < ADDRESS_BYTES; i++) address[i] = (char)('a' + (address[i] & 15));
  struct buffer texts = {0};
  buffer_append(&texts, l->token, TOKEN_BYTES);
  buffer_append(&texts, ROLE, sizeof ROLE);
  for (int turn = 0; turn < 2; turn++, address[SHORT_ADDRESS_BYTES] = 0) {
    size_t before = l->direct.count;
    listen_at(&l->direct, address);
    if (l->direct.count > before) buffer_append(&texts, address, strlen(address) + 1);
  }
  channel_queue(&l->owner, FRAME_READY, NUMBERS(PROTOCOL_VERSION, SYSTEM.adopts_orphans), texts.data, texts.end);
  free(texts.data);
  return true;
}

/* Signals other than SIGCHLD are dropped: the launcher lives exactly as long as it is needed. */
static void wait_and_serve(struct launcher *l, double due) {
  size_t count = 2 + l->direct.count + l->services.count + l->forwarder.count;
  struct pollfd *fds = l->watched = resize(l->watched, count * sizeof *fds);
  struct pollfd *direct = fds + 2, *services = direct + listening_watch(&l->direct, direct);
  struct pollfd *forwarded = services + listening_watch(&l->services, services);
  fds[0] = (struct pollfd){l->signals_fd, POLLIN, 0};
  fds[1] = (struct pollfd){l->owner.fd, channel_events(&l->owner), 0};
  forward_watch(&l->forwarder, forwarded);
  wait_until(l->owner.fd >= 0 ? due : earliest(due, now_ms() + RELEASED_LOOK_MS), fds, (nfds_t)count);

  forward_pump(&l->forwarder, forwarded);
  channel_flush(&l->owner); /* before any fork, which would hold a report up */
  for (struct pollfd *listener = direct; listener < forwarded; listener++) {
    if (listener->revents && listener < services) accept_direct(l, listener->fd);
    else if (listener->revents) release_child(&l->slots, start_service(listener->fd));
  }
  if (fds[0].revents && next_signal(l->signals_fd) == SIGCHLD) reap_children(&l->slots);
  if (!(fds[1].revents & ~POLLOUT)) return;
  channel_receive(&l->owner);
  take_frames(l);
  if (l->owner.fd < 0) listening_close(&l->direct);
}

static int give_up(enum start_stage stage) {
  send_at_once(OWNER_FD, FRAME_FAILED, NUMBERS(stage, errno));
  return 1;
}

int main(int argc, char **argv) {
  if (argc > 1 && strcmp(argv[1], "hawser-sandbox") == 0) return hold_sandbox(argv + 2);
  if (argc == 4 && strcmp(argv[1], "hawser-stale") == 0) return list_stale_entries(argv[2], argv[3]);
  if (argc != 1 || strcmp(argv[0], "hawser-" ROLE) != 0) {
    fputs("hawser-keeper is started by hawser. Try: hawser doctor\n", stderr);
    return 2;
  }
  struct launcher l = {.owner.fd = OWNER_FD, .owner_pid = getppid(), .title = argv[0], .forwarder.owner = &l.owner};
  block_signals();
  /* The set-up is read first. Otherwise the owner's write could fail, and it would never read why we gave up. */
  if (!prepare_socket(OWNER_FD) || !receive_setup(&l)) return give_up(STAGE_SET_UP);
  if (!become_guardian("hawser-" ROLE)) return give_up(STAGE_ADOPT);
  /* The owner may have descriptors that lack close-on-exec. */
  if (!close_descriptors_from(OWNER_FD + 1) || chdir("/") < 0 || !slots_open(&l.slots) ||
      (l.signals_fd = open_signals()) < 0 || !announce(&l))
    return give_up(STAGE_SET_UP);
  channel_flush(&l.owner);
  open_service_sockets(&l.services);
  take_frames(&l);

  for (double due; due = sweep_strays(&l.slots, &l.owner), l.owner.fd >= 0 || has_keepers(&l.slots);) {
    channel_flush(&l.owner);
    forward_flush(&l.forwarder);
    wait_and_serve(&l, due);
  }
  remove_service_sockets();
  remove_folders(&l); /* again, for what the stopped trees wrote meanwhile */
  date_markers(&l);
  _exit(0);
}
