#include <signal.h>
#include <stdlib.h>

#include "events.h"
#include "tree.h"

#define GUARDIAN_WAIT_MS 500 /* for an inner hawser to remove its dead owner's files */
#define KILL_WAIT_MS 3000    /* after which a member is reported as a survivor */
#define KILL_AGAIN_MS 10

static enum role *roles_of(const struct tree *tree) {
  enum role *roles = resize(NULL, (tree->count + 1) * sizeof *roles);
  size_t first_keeper = tree->count;
  for (size_t i = 0; i < tree->count; i++) {
    roles[i] = role_of(tree->members[i].pid);
    for (size_t above = first_keeper; above < i; above++)
      if (roles[above] >= INNER_KEEPER && tree->members[above].pid == tree->members[i].parent && roles[i] == ORDINARY)
        roles[i] = INNER_COMMAND;
    if (roles[i] == INNER_KEEPER && first_keeper > i) first_keeper = i;
  }
  return roles;
}

/*
 * Freezing first makes the signal reach the tree as it stood at one moment: no child forked
 * meanwhile is missed, and none started by a trap is hit. Children wake before their parents, because
 * the kernel sends SIGHUP to a stopped process group whose parent dies.
 *
 * An inner keeper passes SIGTERM on itself. A second one from us would cut its commands' traps short.
 */
static void signal_tree(struct tree *tree, int signal, bool spare_guardians) {
  walk_tree(tree, true);
  enum role *roles = roles_of(tree);
  for (size_t i = tree->count; i-- > 0;) {
    const struct process *member = &tree->members[i];
    if (member->ended) continue;
    enum role waits = signal == SIGTERM ? INNER_COMMAND : INNER_KEEPER;
    bool spared = spare_guardians && (roles[i] == INNER_GUARDIAN || roles[i] == waits);
    if (!spared) signal_process(member, signal);
    if (spared || signal != SIGKILL) signal_process(member, SIGCONT);
  }
  free(roles);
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
