/* Part of keeper.c's program. It reads a request's rules and endpoints as a sandbox does, and applies none of them. */
#include "sandbox/network.c"
#include "sandbox/rules.c"
#include "sandbox/sandbox.c"

#include <assert.h>

/* Returns whether the rules were accepted. */
bool check_sandbox(const struct sandbox_request *request, const char *path) {
  struct sandbox sandbox = {.proxy_port = (unsigned)request->proxy_port, .proxy_client = (unsigned)request->proxy_client};
  assert((pid_t)request->holder_pid >= 0 && sandbox.proxy_port <= 0xffff && sandbox.proxy_client <= 0xffffff);
  bool accepted = copy_rules(&sandbox, request);
  for (size_t i = 0; accepted && i < sandbox.rule_count; i++) {
    const struct rule *rule = &sandbox.rules[i];
    assert(rule->path[0] == '/' && rule->size < PATH_MAX && !strcmp(rule->path, request->rules[i] + 1) && !strchr(rule->name, '/'));
    assert(rule->kind == PINNED || rule_for(&sandbox, rule->path) >= rule);
  }
  if (accepted) {
    const struct rule *rule = rule_for(&sandbox, path);
    assert(!rule || !strncmp(path, rule->path, rule->size));
    bool has_plus = false;
    for (char **endpoint = sandbox.endpoints; *endpoint; endpoint++) has_plus |= **endpoint == '+';
    bool is_open = is_allowed(&sandbox, &(struct endpoint){IN6ADDR_LOOPBACK_INIT, 80});
    assert(!(is_listed(&sandbox, path) || is_open) || has_plus);
  }
  free(sandbox.rules), free(sandbox.endpoints), free(sandbox.texts.data);
  return accepted;
}
