#include <signal.h>

#include "events.h"
#include "tree.h"

#define GUARDIAN_WAIT_MS 500 /* for an inner hawser to remove its dead owner's files */
#define KILL_WAIT_MS 3000    /* after which a member is reported as a survivor */
#define KILL_AGAIN_MS 10

/*
 * Freezing first makes the signal reach the tree as it stood at one moment: no child forked
 * meanwhile is missed, and none started by a trap is hit. Children wake before their parents, because
 * the kernel sends SIGHUP to a stopped process group whose parent dies.
 */
static void signal_tree(struct tree *tree, int signal, bool spare_guardians) {
  walk_tree(tree, true);
  for (size_t i = tree->count; i-- > 0;) {
    const struct process *member = &tree->members[i];
    if (member->ended) continue;
    bool spared = spare_guardians && is_guardian(member->pid);
    if (!spared) signal_process(member, signal);
    if (spared || signal != SIGKILL) signal_process(member, SIGCONT);
  }
}

void begin_stop(struct tree *tree, double grace_ms) {
  signal_tree(tree, SIGTERM, true);
  tree->kill_at = now_ms() + grace_ms;
  tree->killed_at = NEVER;
}

void shorten_grace(struct tree *tree, double grace_ms) { tree->kill_at = earliest(tree->kill_at, now_ms() + grace_ms); }

/* Call while the tree has members. Returns when to call again, if no child ends sooner. */
double continue_stop(struct tree *tree) {
  double now = now_ms();
  if (now < tree->kill_at) return tree->kill_at;
  tree->killed_at = earliest(tree->killed_at, now);
  signal_tree(tree, SIGKILL, now - tree->killed_at < GUARDIAN_WAIT_MS);
  return now_ms() + KILL_AGAIN_MS;
}

bool stop_is_overdue(const struct tree *tree) { return now_ms() - tree->killed_at >= KILL_WAIT_MS; }
