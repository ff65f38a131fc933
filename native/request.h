/* What the owner asks for, and starting it. */
#pragma once
#include <sys/types.h>

#include "fields.h"
#include "sandbox.h"
#include "tree-limits.h"

#define SCRIPT_FD 61 /* the command's; out of the way of what a BASH_ENV file opens */

struct request {
  double timeout_ms, idle_ms, grace_ms, drain_ms; /* infinite for "never" */
  double umask;
  double columns, rows; /* of the terminal; no columns for pipes */
  bool has_stdin, separate_stderr, hold_leftovers, capture_state, note_listeners;
  struct limits limits;
  /* These point into the frame, and are used only to start the command. */
  char *marker, *cwd, *search_path, **argv, **envp;
  struct bytes script;
  /* A request with the first starts a bash that waits for `timeout_ms`, and one with the second wakes it. See standby.h. */
  char **watched_paths;
  struct bytes gate_text;
  bool is_checked; /* the last FRAME_CHECK was for this request */
  struct sandbox_request sandbox;
};

/* The keeper's ends of the command's pipes; -1 where there is none. */
struct pipes {
  int input, output[2];
  /* The master stays open, since closing it hangs up. The slave does until the command exits, for /dev/tty. */
  int master, slave;
  int script; /* the script's file, if the shell is to write its state after the script */
};

bool parse_request(struct frame frame, struct request *request);
void free_request(struct request *request);
/* Opens the request's sandbox, if it has one and `*sandbox` is still NULL. */
pid_t start_command(const struct request *request, int owner_fd, struct pipes *pipes, struct tree *tree, struct sandbox **sandbox);
