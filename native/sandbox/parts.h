/* What the files of the sandbox share. */
#pragma once
#include <limits.h>
#include <pthread.h>
#include <sys/types.h>

#include "../sandbox.h"
#include "kernel.h"

/* src/sandbox/rules.ts has the same letters. For any path, the last rule at or above it decides. */
enum rule_kind {
  WRITABLE = 'w',
  PRIVATE = 't',   /* writable, and only the sandbox uses it */
  OVERLAID = 'o',  /* writable, but the changes go to a folder of the sandbox's own */
  DEVICE = 'd',
  READABLE = 'r',
  PINNED = 'n',    /* stays writable, but cannot be renamed or removed while a rule's path below it exists */
  PROTECTED = 'p', /* read-only, and must not be created if it is missing */
  HIDDEN = 'h',
};

struct rule {
  enum rule_kind kind;
  const char *path; /* absolute, with no link in it */
  size_t size;
  const char *name; /* the last in the path */
  bool existed; /* when the sandbox last could not have created it. For a pin, only a link counts. */
  bool is_needed; /* For a pin: whether a guarded path below the folder exists, so that the folder must stay. */
};

/* src/process/keeper/messages.ts has these in the same order. */
enum denial { DENIED_WRITE, DENIED_READ, DENIED_CONNECT, MOVED_ASIDE, NOT_MOVED_ASIDE, NOT_LISTED };

/* A thread whose call may yet create a file. */
struct creator {
  pid_t thread;
  int call; /* -1 once the thread has gone on to another call */
};

struct sandbox {
  struct rule *rules;
  size_t rule_count;
  char **endpoints;
  unsigned proxy_port, proxy_client;
  double holder_pid, holder_started;
  long landlock_version;
  /* Descriptors. The first six are -1 for a sandbox without namespaces. */
  int root, pins, user_namespace, mount_namespace, net_namespace, ipc_namespace, registry, ruleset, notices, handover[2];
  struct buffer texts; /* the rules and the endpoints point into this */
  struct buffer granted; /* the files to which the ruleset gives rights */
  bool is_early;         /* whether it was opened ahead of its call */
  int mounts;            /* the holder's mountinfo, for an early sandbox with namespaces, and otherwise -1 */

  pthread_mutex_t lock; /* for the members below, and each rule's `existed` and `is_needed` */
  int users;
  int failure; /* the errno for which the monitor gave up, or 0 */
  bool is_closed;
  char keeper_entry[64];
  struct buffer denials; /* each is its kind, a size_t and that many bytes */
  size_t denial_count, reported_bytes;
  struct buffer creators;
  bool had_suspect; /* the last call that may create a file named a guarded path */
  double created_at, look_at;
};

/* A handler's result is an errno, 0 for success, or one of these. */
enum { LET_RUN = -1, ANSWERED = -2 };

/* rules.c */
bool is_at_or_below(const char *path, const char *folder, size_t folder_size);
/* Returns NULL for a path that no rule covers, which is read-only. A pin is passed over. */
const struct rule *rule_for(const struct sandbox *sandbox, const char *path);
bool allows_writing(const struct rule *rule);
/* Opens a path for reference only, and follows no link. The last name may itself be a link. */
int open_exactly(int root, const char *path);
/* Writes the path of an open file. */
bool path_of(int fd, char into[PATH_MAX]);
void note_denial(struct sandbox *sandbox, enum denial kind, const char *target, size_t size);

/* mounts.c. These run in the sandbox's mount namespace, and return false with errno set. */
#define MASKS "/dev/.hidden"
int clone_mount(int fd, uint64_t flags);
/* `root` is a folder that stands for /, or -1. */
bool attach_mount(int mount, int root, const char *path);
/* Applies a rule that pins, protects or hides. A path that is missing is passed over. */
bool cover_path(enum rule_kind kind, int root, const char *path);

/* landlock.c */
long landlock_version(void);
int build_ruleset(struct sandbox *sandbox);
/* Whether a new ruleset would give its rights to the same files. */
bool has_same_grants(const struct sandbox *sandbox);
bool closes_datagram_sockets(long version);

/* filter.c. Returns the descriptor on which the notices come, or -1. */
int install_filter(long landlock_version);

/* sandbox.c */
bool has_namespaces(const struct sandbox *sandbox);
/* Runs `work` in a process that has joined the sandbox's namespaces, with all rights there. Returns its errno, or 0. */
int run_inside(const struct sandbox *sandbox, int (*work)(const void *context), const void *context);
/* Tells the command that the guards were checked, and waits for the descriptor of the filter that it has installed. */
int take_notices(struct sandbox *sandbox);
void release_sandbox(struct sandbox *sandbox);

/* monitor.c */
bool start_monitor(struct sandbox *sandbox);
void answer_notice(int notices, uint64_t id, int result);
ssize_t read_memory(const struct notice *notice, uint64_t address, void *into, size_t size);
bool start_thread(void *(*work)(void *), void *context);

/* guard.c. Each takes the lock. */
/* Covers each guarded or hidden path that has appeared. Returns false with errno set if it could not. */
bool check_guards(struct sandbox *sandbox);
/* Call before letting a call run that may create a file. `is_suspect` means that the file's path is guarded. */
void expect_creation(struct sandbox *sandbox, const struct notice *notice, bool is_suspect);
/* Call for each notice. Its thread has left any earlier call. */
void note_progress(struct sandbox *sandbox, const struct notice *notice);
/* Checks the guards if that is due. Returns when to call again. */
double follow_guards(struct sandbox *sandbox);
/* Moves aside at once whatever the command has made at a guarded path. */
void settle_guards(struct sandbox *sandbox);

/* files.c */
enum file_use { OPENS, OPENS_WITH_OPTIONS, OPENS_TO_CREATE, CREATES, LINKS, REMOVES, RENAMES, REPLACES, CHANGES, BINDS };
struct file_call {
  int number;
  enum file_use use;
  /* The places of the arguments. A call with no folder or no path has -1. The next one is the flags, or a rename's second name. */
  int folder, path;
};
extern const struct file_call FILE_CALLS[];
extern const size_t FILE_CALL_COUNT;
/* Puts the caller's folder, which is a descriptor of its own or AT_FDCWD, before a relative path. */
bool make_absolute(const struct notice *notice, int folder, char path[PATH_MAX]);
int on_file_call(struct sandbox *sandbox, const struct notice *notice, const struct file_call *call);

/* network.c */
int on_socket(struct sandbox *sandbox, const struct notice *notice);
int on_connect(struct sandbox *sandbox, const struct notice *notice);
int on_listen(struct sandbox *sandbox, const struct notice *notice);
int on_send_to(struct sandbox *sandbox, const struct notice *notice);

/* connecting.c */
struct sockaddr;
/* A thread that waits for the answer to the notice `id`. */
struct caller {
  int notices;
  uint64_t id;
  pid_t thread;
};
/* Returns 0, or the errno with which to answer the caller. */
int connect_for_caller(const struct caller *caller, int socket, const struct sockaddr *address, unsigned size);

/* listeners.c */
struct in6_addr;
enum listener { NO_LISTENER, OWN_LISTENER, OTHER_LISTENER };
void register_listener(const struct sandbox *sandbox, int socket);
enum listener tcp_listener(const struct sandbox *sandbox, const struct in6_addr *address, unsigned port);
/* Asks by the inode of a socket's file, or else by an abstract name. */
enum listener unix_listener(const struct sandbox *sandbox, ino_t file, const char *name, size_t name_size);

/* signals.c */
bool register_keeper(struct sandbox *sandbox);
void unregister_keeper(struct sandbox *sandbox);
int on_process_call(const struct sandbox *sandbox, const struct notice *notice);
