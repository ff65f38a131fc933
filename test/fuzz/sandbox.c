/* Part of keeper.c's program. It reads a request's rules and endpoints as a sandbox does, and applies none of them. */
/* standby.c has stand-ins with these three names. */
#define find_inside unused_find_inside
#define find_unwritable unused_find_unwritable
#define claim_sandbox unused_claim_sandbox
#include "sandbox/early.c"
#include "sandbox/network.c"
#include "sandbox/rules.c"
#include "sandbox/sandbox.c"

#include <assert.h>

/* A waiting bash fits its own list of rules or endpoints, and no list that is shorter, longer or has one other byte. */
static void check_comparison(const struct sandbox *sandbox, struct sandbox_request *request, char ***list,
                             bool (*is_same)(const struct sandbox *, const struct sandbox_request *)) {
  char **given = *list;
  size_t count = 0;
  assert(is_same(sandbox, request));
  while (given && given[count]) count++;
  char **texts = *list = calloc(count + 2, sizeof *texts);
  for (size_t i = 0; i < count; i++) {
    assert(!is_same(sandbox, request));
    texts[i] = given[i];
  }
  for (size_t i = 0; i < count; i++) {
    size_t size = strlen(given[i]), places[] = {0, size / 2, size};
    for (size_t k = 0; k < sizeof places / sizeof *places; k++) {
      texts[i] = memcpy(calloc(size + 2, 1), given[i], size);
      texts[i][places[k]] ^= 1;
      assert(!is_same(sandbox, request));
      free(texts[i]);
    }
    texts[i] = given[i];
  }
  assert(is_same(sandbox, request));
  texts[count] = "w/a";
  assert(!is_same(sandbox, request));
  free(texts);
  *list = given;
}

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
    struct sandbox_request later = *request;
    check_comparison(&sandbox, &later, &later.rules, has_same_rules);
    check_comparison(&sandbox, &later, &later.endpoints, has_same_endpoints);
  }
  free(sandbox.rules), free(sandbox.endpoints), free(sandbox.texts.data);
  return accepted;
}
