/*
 * A command's sandbox. The owner resolves a policy to rules (src/sandbox), and this code only applies them. The files in
 * sandbox/ implement it for Linux, and docs/design/sandbox.md explains how.
 */
#pragma once
#include <limits.h>
#include <sys/types.h>

#include "wire.h"

/* The fields of a request that describe its sandbox. */
struct sandbox_request {
  char **rules;     /* each is a letter of enum rule_kind and a path, with parents first; NULL for no sandbox */
  char **endpoints; /* each is + to allow or - to refuse, and then "ADDRESS PORT" or the path of a Unix socket */
  char *registry;   /* a folder with a file for each of the sandbox's keepers and listeners */
  double holder_pid, holder_started; /* the process that has the sandbox's namespaces; 0 for a sandbox with none */
  double proxy_port, proxy_client;   /* the second is the end of the address in 127/8 by which the proxy knows us */
};

struct sandbox;

/*
 * Prepares a sandbox for one command, and starts the thread that answers the command's system calls. Returns NULL with
 * errno set. `is_early` is for a bash that waits for its script, which must not run before `claim_sandbox` has agreed.
 */
struct sandbox *open_sandbox(const struct sandbox_request *request, bool is_early);
/* Opens a path as the command sees it. `sandbox` may be NULL. */
int open_inside(const struct sandbox *sandbox, const char *path, int flags);
/* Runs in the command's process, which may share the keeper's memory. Returns false with errno set. */
bool enter_sandbox(const struct sandbox *sandbox);
/* Like chdir, for the command's process once it has entered the sandbox. */
bool enter_directory(const struct sandbox *sandbox, const char *path);
/* Runs in the keeper, once the command's process has called exec or has ended. */
void finish_entering(struct sandbox *sandbox);
/* Tells the owner what was refused since the last call. It and close_sandbox accept NULL. */
void queue_denials(struct sandbox *sandbox, struct channel *owner);
void close_sandbox(struct sandbox *sandbox);

/* Opens a path for reference only, and follows its links as the command would. */
int find_inside(const struct sandbox *sandbox, const char *path);
/* Writes the path with no link in it. Returns false if the file is missing, or if a command of the sandbox could change it. */
bool find_unwritable(const struct sandbox *sandbox, const char *path, char real[PATH_MAX]);
/* Gives an early sandbox to the call that has `request`. Returns false unless `bash` is confined just as a new one in `cwd` would be. */
bool claim_sandbox(struct sandbox *sandbox, const struct sandbox_request *request, pid_t bash, const char *cwd);

/* The program that makes a sandbox's namespaces, and keeps them alive. Returns an exit code. */
int hold_sandbox(char **arguments);
