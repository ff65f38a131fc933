/* A tree's members, on Linux. A guardian is a subreaper, so the members are exactly its descendants. */
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "../events.h"
#include "../members.h"
#include "linux.h"

#define PID_LIMIT (1 << 22) /* Linux's, which is the highest of any system */
#define MAX_PASSES 16       /* a tree that keeps changing is left to the next walk */

struct walk {
  struct tree *tree;
  pid_t root;
  bool freeze;
  unsigned char *seen; /* one bit for each pid */
};

static bool has_seen(const struct walk *walk, pid_t pid) { return walk->seen[pid / 8] & 1 << pid % 8; }

/* Adds `pid` if its parent is the root or a member. Returns false, so that find_child goes on. */
static bool consider(void *context, pid_t listed_by, pid_t pid) {
  struct walk *walk = context;
  struct tree *tree = walk->tree;
  struct process process;
  if (pid <= 1 || pid >= PID_LIMIT || has_seen(walk, pid) || !read_child(pid, listed_by, &process)) return false;
  if (process.parent != walk->root && !has_seen(walk, process.parent)) return false;
  if (process.parent == walk->root && tree->excludes && tree->excludes(tree->context, &process)) return false;
  if (walk->freeze && !process.ended) signal_process(&process, SIGSTOP);
  add_member(tree, &process);
  tree->has_hidden |= process.hidden && !process.ended;
  walk->seen[pid / 8] |= (unsigned char)(1 << pid % 8);
  return false;
}

/*
 * With `freeze`, each member gets SIGSTOP before its children are read, so it cannot fork behind the
 * walk. One that dies first hands its children to the root, where the next pass finds them.
 */
void walk_tree(struct tree *tree, bool freeze) {
  struct walk walk = {tree, getpid(), freeze, calloc(PID_LIMIT / 8, 1)};
  if (!walk.seen) abort();
  bool listed = can_list_children();
  tree->count = 0;
  tree->has_hidden = false;
  for (int pass = 0; pass < MAX_PASSES; pass++) {
    size_t known = tree->count;
    if (listed) find_child(walk.root, consider, &walk);
    if (!listed || tree->has_hidden) visit_processes(consider, &walk); /* a hidden member's list cannot be read */
    if (tree->count == known) break;
    for (size_t i = known; listed && i < tree->count; i++) find_child(tree->members[i].pid, consider, &walk);
  }
  free(walk.seen);
}

/* No orphan leaves the tree, so there is nothing to follow, and a trail is always NULL. */

bool open_trail(struct trail **trail) { return *trail = NULL, true; }

void settle_trail(struct trail *trail, bool in_keeper) { (void)trail, (void)in_keeper; }

void close_trail(struct trail *trail) { (void)trail; }

void add_trail(struct tree *tree, struct trail *trail) { (void)tree, (void)trail; }

double follow_tree(struct tree *tree) { return (void)tree, NEVER; }

bool has_orphans(struct tree *tree) { return (void)tree, false; }

/* The time since the boot, in the unit of a process's start time. It is 0 if the clock cannot be read. */
static unsigned long long boot_ticks(void) {
  struct timespec now = {0};
  unsigned long long hertz = (unsigned long long)sysconf(_SC_CLK_TCK);
  clock_gettime(CLOCK_BOOTTIME, &now);
  return (unsigned long long)now.tv_sec * hertz + (unsigned long long)now.tv_nsec * hertz / 1000000000;
}

/*
 * Reading /proc adds 5% to a quick command. If the clock has not ticked since before the fork, it gives the same answer.
 * The clock is trusted only once /proc has agreed with it, which gVisor's never does.
 */
static unsigned long long own_start_time(unsigned long long before_fork) {
  static bool clock_agrees; /* a vfork child shares this with its keeper */
  bool is_same_tick = before_fork > 0 && boot_ticks() == before_fork;
  if (is_same_tick && clock_agrees) return before_fork;
  struct process self = {0};
  read_process(getpid(), &self);
  if (is_same_tick) clock_agrees = self.started == before_fork;
  return self.started;
}

static _Noreturn void enter(command_entry *become, const void *context, unsigned long long before_fork) {
  become(context, own_start_time(before_fork));
  _exit(0);
}

pid_t fork_command(struct tree *tree, const char *marker, command_entry *become, const void *context) {
  (void)tree, (void)marker;
  const volatile unsigned long long before_fork = boot_ticks();
  pid_t pid = vfork();
  if (pid == 0) enter(become, context, before_fork);
  return pid;
}
