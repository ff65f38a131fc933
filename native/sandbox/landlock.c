/*
 * With namespaces, the mounts do most of the work. Landlock then stops what a read-only mount allows, such as writing to a
 * named pipe, and keeps a command from tracing a process that it did not start. Without namespaces, it also hides files.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "parts.h"

enum {
  WRITE_FILE = 1 << 1,
  READ_FILE = 1 << 2,
  CHANGE_FOLDER = 0x3ff0, /* to remove, to make each kind of file, and to link or move between folders */
  TRUNCATE = 1 << 14,
  CONNECT_BY_PATH = 1 << 16,
  CONNECT_TCP = 1 << 1,
  OUTSIDE_ABSTRACT_SOCKETS = 1 << 0,
};
/* The first version with each right. */
enum { HAS_LINKING = 2, HAS_TRUNCATE = 3, HAS_TCP = 4, HAS_SCOPES = 6, HAS_CONNECT_BY_PATH = 9 };

long landlock_version(void) {
  long version = syscall(CALL_LANDLOCK_CREATE, NULL, 0, 1);
  return version >= HAS_LINKING ? version : (errno = version < 0 ? errno : ENOSYS, -1);
}

/* A datagram socket can send to a path without `connect`, where the keeper does not see it. */
bool closes_datagram_sockets(long version) { return version >= HAS_CONNECT_BY_PATH; }

/* A path that is missing gets no rights. The file's identity goes to `granted`, and with a `ruleset` of -1 that is all. */
static bool grant(int ruleset, int root, const char *path, uint64_t rights, struct buffer *granted) {
  struct stat status = {0};
  struct __attribute__((packed)) {
    uint64_t rights;
    int32_t fd;
  } rule = {rights, open_exactly(root, path)};
  if (rule.fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM)) return false;
  if (rule.fd >= 0 && fstat(rule.fd, &status) == 0 && !S_ISDIR(status.st_mode)) rule.rights &= ~(uint64_t)CHANGE_FOLDER;
  uint64_t identity[] = {status.st_dev, status.st_ino, status.st_mode & S_IFMT};
  buffer_append(granted, identity, sizeof identity);
  if (rule.fd < 0) return true;
  bool added = ruleset < 0 || S_ISLNK(status.st_mode) || syscall(CALL_LANDLOCK_ADD, ruleset, 1, &rule, 0) == 0;
  close(rule.fd);
  return added;
}

static uint64_t reading_rights(const struct sandbox *sandbox) { return has_namespaces(sandbox) ? 0 : READ_FILE; }

static uint64_t device_rights(const struct sandbox *sandbox) {
  return reading_rights(sandbox) | WRITE_FILE | (sandbox->landlock_version >= HAS_TRUNCATE ? TRUNCATE : 0);
}

static bool grant_all(const struct sandbox *sandbox, int ruleset, struct buffer *granted) {
  bool has_mounts = has_namespaces(sandbox);
  uint64_t all = device_rights(sandbox) | CHANGE_FOLDER;
  /* With namespaces, /dev has only the allowed devices and the sandbox's own /dev/shm. */
  if (has_mounts && !grant(ruleset, sandbox->root, "/dev", all, granted)) return false;
  for (const struct rule *rule = sandbox->rules; rule != sandbox->rules + sandbox->rule_count; rule++) {
    uint64_t rights = rule->kind == READABLE ? reading_rights(sandbox) : allows_writing(rule) ? all : 0;
    if (rule->kind == DEVICE) rights = has_mounts ? 0 : device_rights(sandbox);
    if (rights && !grant(ruleset, sandbox->root, rule->path, rights, granted)) return false;
  }
  return true;
}

int build_ruleset(struct sandbox *sandbox) {
  long version = sandbox->landlock_version;
  /* The keeper makes each connection for the command, so the command itself gets no right to make one. */
  uint64_t handled[] = {device_rights(sandbox) | CHANGE_FOLDER | (closes_datagram_sockets(version) ? CONNECT_BY_PATH : 0),
                        version >= HAS_TCP ? CONNECT_TCP : 0, version >= HAS_SCOPES ? OUTSIDE_ABSTRACT_SOCKETS : 0};
  int ruleset = (int)syscall(CALL_LANDLOCK_CREATE, handled, sizeof handled, 0);
  if (ruleset >= 0 && grant_all(sandbox, ruleset, &sandbox->granted)) return ruleset;
  int error = errno;
  if (ruleset >= 0) close(ruleset);
  return errno = error, -1;
}

/* A ruleset keeps its files' inodes in use, so no other file can have got one of their numbers. */
bool has_same_grants(const struct sandbox *sandbox) {
  struct buffer now = {0};
  bool is_same = grant_all(sandbox, -1, &now) && now.end == sandbox->granted.end &&
                 (now.end == 0 || memcmp(now.data, sandbox->granted.data, now.end) == 0);
  free(now.data);
  return is_same;
}
