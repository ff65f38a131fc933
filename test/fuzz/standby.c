/*
 * Part of keeper.c's program. It plays a stream to a keeper that is asked for a waiting bash. Nothing is started or
 * signalled: this program stands in for the bash, and a keeper's exit is a jump.
 */
#include <assert.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

static jmp_buf keeper_ended;
#define _exit(code) longjmp(keeper_ended, 1)
#define open_sandbox open_no_sandbox
#define close_sandbox close_no_sandbox
#include "../../native/standby.c"

/* These outlive the jump. */
static struct standby standby;
static struct request request;
static struct channel owner;
static int bashs_gate, script_file;
static char label[] = "HAWSER_KEEPS=________", waited[] = "HAWSER_WAITED=00";

pid_t start_command(const struct request *asked, int owner_fd, struct pipes *pipes, struct tree *tree, struct sandbox **sandbox) {
  (void)asked, (void)owner_fd, (void)tree, (void)sandbox;
  assert((bashs_gate = dup(GATE_FD)) >= 0 && (script_file = open_unnamed_file()) >= 0);
  *pipes = (struct pipes){-1, {-1, -1}, -1, -1, script_file};
  return getpid();
}

bool read_process(pid_t pid, struct process *process) { return *process = (struct process){.pid = pid, .state = 'S'}, true; }

bool read_child(pid_t pid, pid_t parent, struct process *process) { return (void)parent, read_process(pid, process); }

void signal_process(const struct process *process, int signal) { assert(process->pid == getpid() && signal == SIGKILL); }

void send_listeners(struct channel *channel) { (void)channel; }

/* The program also has the real `open_sandbox` and `close_sandbox`, which these replace here. They act on no rule. */
struct sandbox *open_no_sandbox(const struct sandbox_request *asked, bool is_early) { return (void)asked, (void)is_early, NULL; }

void close_no_sandbox(struct sandbox *sandbox) { assert(!sandbox); }

int find_inside(const struct sandbox *sandbox, const char *path) { (void)sandbox, (void)path, abort(); }

bool find_unwritable(const struct sandbox *sandbox, const char *path, char real[PATH_MAX]) { (void)sandbox, (void)path, (void)real, abort(); }

bool claim_sandbox(struct sandbox *sandbox, const struct sandbox_request *asked, pid_t bash, const char *cwd) {
  (void)sandbox, (void)asked, (void)bash, (void)cwd, abort();
}

static bool holds(int fd, struct bytes expected) {
  char *got = malloc(expected.size + 1);
  bool is_same = read(fd, got, expected.size + 1) == (ssize_t)expected.size && (!expected.size || !memcmp(got, expected.data, expected.size));
  return free(got), is_same;
}

static bool serve(void) {
  struct assignment from = {.signals_fd = -1};
  struct pipes pipes;
  struct sandbox *sandbox;
  struct frame first;
  if (!channel_next(&owner, &first) || !parse_request(first, &request) || !request.watched_paths) return false;
  if (setjmp(keeper_ended)) return false;
  start_standby(&standby, &request, NULL);
  await_script(&standby, &from, &owner, &request);
  write_label(request.marker, SIGN_RUNNING);
  assert(wake_standby(&standby, &request, &owner, &pipes, &sandbox) == getpid() && pipes.script == script_file);
  assert(!request.sandbox.rules && request.gate_text.size <= PIPE_BUF);
  assert(holds(script_file, request.script) && holds(bashs_gate, request.gate_text));
  return true;
}

/* Returns whether the bash was woken. It is woken exactly if its start was announced, and then has its whole script. */
bool check_standby(const void *stream, size_t size) {
  int ends[2];
  char answer = 0;
  assert(putenv(label) == 0 && putenv(waited) == 0);
  assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && shutdown(ends[1], SHUT_WR) == 0);
  owner = (struct channel){.fd = ends[0]};
  buffer_append(&owner.in, stream, size);
  bool was_woken = serve();
  channel_close(&owner);
  assert(read(ends[1], &answer, 1) == was_woken && answer == (was_woken ? FRAME_STARTED : 0));
  assert(was_woken || !bashs_gate || unread_in_pipe(bashs_gate) == 0);

  int fds[] = {ends[1], standby.gate, standby.mounts, bashs_gate, script_file};
  for (size_t i = 0; i < sizeof fds / sizeof *fds; i++)
    if (fds[i] > 0) close(fds[i]);
  free(standby.paths.data), free(standby.found.data), free(owner.in.data), free(owner.out.data);
  free_request(&request);
  clear_wait(), clear_label();
  assert(strlen(label) == sizeof label - 1 && strlen(waited) == sizeof waited - 1);
  standby = (struct standby){0}, request = (struct request){0}, bashs_gate = script_file = 0;
  return was_woken;
}
