/* One keeper: starts a command, holds its deadlines, and stays until its tree is empty. Then it may take another. */
#include "keeper.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "events.h"
#include "label.h"
#include "members.h"
#include "relay.h"
#include "setup.h"
#include "standby.h"
#include "system.h"
#include "tree.h"

#define SMALL_BUFFER_BYTES (512 << 10)

enum phase {
  RUNNING,
  DRAINING, /* the command has exited, and something still holds its output */
  SETTLING, /* letting leftovers come to rest before they are named */
  HOLDING,  /* leftovers are reported and alive, until they end, or the owner hands them over or stops them */
  STOPPING,
  RELEASED, /* only waiting for the rest to exit: they were handed over, or survived SIGKILL */
  ENDED,
  OFFERED, /* ended, and the report said that this keeper takes another command */
};

enum cause { CAUSE_EXIT, CAUSE_TIMEOUT, CAUSE_IDLE, CAUSE_ASKED, CAUSE_KEEPER_SIGNALLED, CAUSE_LAUNCHER_LOST, CAUSE_LIMIT };

struct keeper {
  struct assignment from;
  struct channel owner;
  struct request request;
  struct relay relay;
  struct tree tree;
  struct sampler sampler;
  struct sandbox *sandbox;
  struct standby standby;
  enum phase phase;
  enum cause cause;
  pid_t command; /* 0 once reaped */
  int status;    /* the command's wait status, or the signal that the keeper got, or the limit */
  bool empty, output_cut, held, told_to_stop;
  size_t leftovers;
  double cpu_ms, peak_bytes; /* of the children reaped so far, with theirs */
  double started_at, timeout_at, quiet_until, carried_at_exit, look_at;
  char *record;
};

static void report(struct keeper *k) {
  relay_take_written(&k->relay);
  relay_report_unread(&k->relay);
  queue_denials(k->sandbox, &k->owner);
  if (k->sampler.peak_bytes > k->peak_bytes) k->peak_bytes = k->sampler.peak_bytes;
  channel_queue(&k->owner, FRAME_REPORT,
                NUMBERS(k->cause, k->status, k->empty, k->phase == HOLDING, k->output_cut, (double)k->leftovers,
                        now_ms() - k->started_at, k->cpu_ms, k->peak_bytes, k->phase == OFFERED),
                NULL, 0);
}

/* What the command left: its state, and its leftovers. */
static void report_exit(struct keeper *k, enum fate fate) {
  if (k->request.capture_state) relay_state(&k->relay, k->request.script.size);
  k->output_cut = relay_output_is_open(&k->relay);
  k->leftovers = k->empty ? 0 : queue_members(&k->tree, &k->owner, fate);
}

/* Once the command has exited, that came first. Held leftovers get a report, and so a cause, of their own. */
static void stop(struct keeper *k, enum cause cause, int status, double grace_ms) {
  k->told_to_stop = true;
  if (k->phase == STOPPING) shorten_grace(&k->tree, grace_ms);
  if (k->phase >= STOPPING) return;
  if (k->phase == RUNNING || k->held) k->cause = cause, k->status = status;
  else if (k->phase != HOLDING) report_exit(k, FATE_STOPPED);
  channel_queue(&k->owner, FRAME_STOPPING, NUMBERS(k->cause, k->status), NULL, 0);
  channel_flush(&k->owner);
  k->phase = STOPPING;
  set_sign(SIGN_STOPPING);
  k->relay.credit += setup.stop_credit_bytes;
  if (k->leftovers > 0) k->tree.named = &k->owner;
  begin_stop(&k->tree, grace_ms);
}

static void release(struct keeper *k) {
  if (k->phase == HOLDING) set_sign(SIGN_KEPT);
  k->phase = RELEASED;
  walk_tree(&k->tree, false);
  for (size_t i = 0, count = 0; i < k->tree.count && count < MAX_SPARED; i++)
    if (k->tree.members[i].parent == getpid()) k->from.slot->spared[count++] = k->tree.members[i];
  k->from.slot->released = true;
  relay_close_input(&k->relay);
}

static void reap(struct keeper *k) {
  int status;
  pid_t pid;
  for (struct rusage used; (pid = wait4(-1, &status, WNOHANG | ANY_CHILD, &used)) > 0;) {
    if (WIFSTOPPED(status)) continue; /* a child that asked to be traced reports stops */
    k->cpu_ms += (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1e3 +
                 (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e3;
    if (peak_memory_bytes(&used) > k->peak_bytes) k->peak_bytes = peak_memory_bytes(&used);
    if (k->phase == HOLDING) k->status = status; /* held leftovers end as the last of them does */
    if (pid != k->command) continue;
    k->command = 0;
    clear_wait();
    relay_command_ended(&k->relay);
    if (k->phase != RUNNING) continue;
    k->phase = DRAINING;
    k->status = status;
    k->quiet_until = now_ms() + k->request.drain_ms;
    k->carried_at_exit = k->relay.carried;
  }
  k->empty = pid < 0 && errno == ECHILD && !has_orphans(&k->tree);
}

/* The owner sends no signal. `hawser stop` and outer keepers do, because they have no channel to this keeper. */
static void take_signals(struct keeper *k) {
  reap(k);
  for (int signal; (signal = next_signal(k->from.signals_fd));) {
    bool asked = signal == STOP_SIGNAL || signal == HURRY_SIGNAL;
    if (signal == SIGCHLD) reap(k);
    else if (asked || signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGQUIT) {
      if (k->phase == RELEASED && k->record) k->phase = HOLDING; /* kept leftovers end with an outer tree */
      stop(k, asked ? CAUSE_ASKED : CAUSE_KEEPER_SIGNALLED, signal, signal == HURRY_SIGNAL ? 0 : k->request.grace_ms);
    } else if (getppid() != k->from.launcher) stop(k, CAUSE_LAUNCHER_LOST, 0, k->request.grace_ms);
  }
}

static void extend_timeout(struct keeper *k, double extra_ms) {
  bool in_time = k->phase == RUNNING && extra_ms >= 0;
  if (in_time) k->timeout_at += extra_ms;
  double left_ms = k->timeout_at - now_ms();
  channel_queue(&k->owner, FRAME_EXTENDED, NUMBERS(!in_time ? -1 : left_ms > 0 ? left_ms : 0), NULL, 0);
}

static void take_frames(struct keeper *k) {
  double grace_ms, extra_ms;
  for (struct frame frame; channel_next(&k->owner, &frame);) {
    char *record;
    if (relay_take_frame(&k->relay, frame)) continue;
    if (frame.type == FRAME_LIST) queue_identities(&k->tree, &k->owner, k->relay.pipes.input);
    else if (frame.type == FRAME_ASK_MODES) relay_modes(&k->relay);
    else if (frame.type == FRAME_STOP && frame_numbers(&frame, &grace_ms, 1)) stop(k, CAUSE_ASKED, 0, grace_ms);
    else if (frame.type == FRAME_EXTEND && frame_numbers(&frame, &extra_ms, 1)) extend_timeout(k, extra_ms);
    else {
      if (frame.type == FRAME_HAND_OVER && (record = frame_string(&frame))) {
        k->record = strdup(record);
        if (k->phase == HOLDING) release(k);
      }
      channel_close(&k->owner); /* answers a hand-over, and stops the tree after anything unknown */
      break;
    }
  }
  if (k->owner.fd < 0) stop(k, CAUSE_ASKED, 0, k->request.grace_ms);
}

/* After a quick command that ended by itself, left nothing, and grew no buffer. A trail serves only one command. */
static bool can_take_another(const struct keeper *k) {
  return !k->tree.trails && !k->told_to_stop && !k->held && !k->output_cut && k->relay.pipes.master < 0 &&
         k->owner.in.capacity + k->owner.out.capacity < SMALL_BUFFER_BYTES && now_ms() - k->started_at < setup.quick_ms;
}

/* Returns when to call again. Leftovers are limited too, even kept ones, and an excess is the cause even after an exit. */
static double enforce_limits(struct keeper *k) {
  bool is_kept = k->phase == RELEASED && k->record;
  if (!has_limits(&k->request.limits) || k->empty || (k->phase > STOPPING && !is_kept)) return NEVER;
  enum limit exceeded = check_limits(&k->sampler, &k->request.limits, &k->tree, k->cpu_ms);
  if (exceeded == WITHIN_LIMITS) return k->sampler.sample_at;
  if (is_kept) k->phase = HOLDING;
  if (k->phase < STOPPING) k->cause = CAUSE_LIMIT, k->status = (int)exceeded;
  stop(k, CAUSE_LIMIT, (int)exceeded, 0);
  return k->sampler.sample_at;
}

/* Moves through every phase that is due. Returns when the next one is. */
static double advance(struct keeper *k) {
  double now = now_ms(), due = earliest(k->timeout_at, k->quiet_until);
  if (k->phase == RUNNING && now >= due)
    stop(k, k->timeout_at == due ? CAUSE_TIMEOUT : CAUSE_IDLE, 0, k->request.grace_ms);
  if (k->phase == DRAINING && (now >= due || !relay_output_is_open(&k->relay))) {
    k->phase = SETTLING;
    k->quiet_until = due = earliest(due, now + setup.settle_ms);
    k->look_at = now + setup.settle_look_ms;
  }
  if (k->phase <= DRAINING) return due;

  if (k->phase == SETTLING && !k->empty && now < due) {
    if (now >= k->look_at && tree_is_busy(&k->tree)) k->look_at = now + setup.settle_look_ms;
    if (now < k->look_at) return k->look_at;
  }
  if (k->phase == SETTLING) {
    bool hold = k->request.hold_leftovers;
    report_exit(k, hold ? FATE_KEPT : FATE_STOPPED);
    k->phase = HOLDING;
    k->held = hold && k->leftovers > 0;
    if (k->held) set_sign(SIGN_HOLDING), report(k);
    else if (!k->empty) stop(k, CAUSE_EXIT, 0, k->request.grace_ms);
  }
  if (k->empty && k->phase != ENDED) {
    bool reported = k->phase == RELEASED;
    clear_label();
    k->phase = !reported && can_take_another(k) ? OFFERED : ENDED;
    if (!reported) report(k);
  }
  if (k->phase != STOPPING) return NEVER;
  double again_at = continue_stop(&k->tree);
  if (k->tree.killed_at < NEVER) relay_drain_terminal(&k->relay);
  if (!stop_is_overdue(&k->tree)) return again_at;
  queue_members(&k->tree, &k->owner, FATE_SURVIVED);
  release(k);
  report(k);
  return NEVER;
}

/* The idle and drain clocks stand still while it is the owner that holds the output up. */
static bool clock_is_paused(const struct keeper *k) {
  return relay_is_held_back(&k->relay) &&
         (k->phase == RUNNING || (k->phase == DRAINING && k->relay.carried - k->carried_at_exit < setup.drain_pause_bytes));
}

static void wait_and_serve(struct keeper *k, double due, double sample_at) {
  struct pollfd fds[2 + RELAY_FDS] = {{k->from.signals_fd, POLLIN, 0}, {k->owner.fd, channel_events(&k->owner), 0}};
  relay_watch(&k->relay, fds + 2);
  double look_at = earliest(follow_tree(&k->tree), sample_at);
  if (k->tree.trails && !k->command && !k->empty && (k->empty = !has_orphans(&k->tree))) return;
  bool paused = clock_is_paused(k);
  double before = now_ms(), carried = k->relay.carried;
  wait_until(earliest(paused ? k->timeout_at : due, look_at), fds, 2 + RELAY_FDS);
  if (paused) k->quiet_until += now_ms() - before;

  if (fds[0].revents) take_signals(k);
  if (fds[1].revents & ~POLLOUT) channel_receive(&k->owner);
  take_frames(k);
  relay_pump(&k->relay, fds + 2);
  if (k->phase == RUNNING && k->relay.carried > carried) k->quiet_until = now_ms() + k->request.idle_ms;
}

/* A forwarded connection dies with the launcher. The keeper then stays a moment, so that the owner sees its cleared label. */
static void linger_if_cut_off(const struct keeper *k) {
  if (!k->from.slot->forwarded || k->from.slot->released) return;
  for (double until = now_ms() + setup.linger_ms; now_ms() < until;) wait_until(until, NULL, 0);
}

static void keep_one(struct keeper *k) {
  k->from.slot->grace_ms = k->request.grace_ms;
  k->relay = (struct relay){.owner = &k->owner, .credit = setup.output_window_bytes};
  k->started_at = now_ms();
  write_label(k->request.marker, SIGN_RUNNING);
  k->timeout_at = k->started_at + k->request.timeout_ms;
  k->quiet_until = k->started_at + k->request.idle_ms;
  if (k->request.note_listeners) send_listeners(&k->owner);
  add_trail(&k->tree, k->from.slot->trail);
  if (k->standby.bash.pid) k->command = wake_standby(&k->standby, &k->request, &k->owner, &k->relay.pipes, &k->sandbox);
  else k->command = start_command(&k->request, k->owner.fd, &k->relay.pipes, &k->tree, &k->sandbox);
  k->sampler.sample_at = now_ms() + setup.sample_ms;
  take_frames(k);

  /* The owner closes first. If we did, its next write would fail and take our unread report with it. */
  for (;;) {
    double sample_at = enforce_limits(k), due = advance(k);
    channel_flush(&k->owner);
    if (k->phase > ENDED || (k->phase == ENDED && k->owner.fd < 0)) break;
    wait_and_serve(k, due, sample_at);
  }
  close_sandbox(k->sandbox);
  if (k->record) unlink(k->record);
  if (k->owner.fd < 0) linger_if_cut_off(k);
}

/* Leaves the keeper as it was before its command, but for the connection. */
static void forget_command(struct keeper *k) {
  k->from.slot->grace_ms = 0;
  relay_free(&k->relay);
  free_request(&k->request);
  free(k->tree.members);
  free(k->tree.told.data);
  *k = (struct keeper){.from = k->from, .owner = k->owner};
}

_Noreturn void keep_command(struct assignment assignment) {
  struct keeper k = {.from = assignment, .owner.fd = assignment.owner_fd};
  channel_queue(&k.owner, FRAME_HELLO, NUMBERS(getpid()), k.from.token, TOKEN_BYTES);
  while (await_request(&k.from, &k.owner, &k.request)) {
    if (k.request.watched_paths) {
      start_standby(&k.standby, &k.request, &k.tree);
      await_script(&k.standby, &k.from, &k.owner, &k.request);
    }
    keep_one(&k);
    if (k.phase != OFFERED) break;
    forget_command(&k);
  }
  _exit(0);
}
