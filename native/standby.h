/*
 * A shell's next bash, started ahead of its script. It blocks on a pipe, the gate, before it reads the script's file.
 * The owner has checked that the script asks for the same bash. The keeper checks that a new one would start the same.
 */
#pragma once
#include <sys/utsname.h>

#include "keeper.h"
#include "tree.h"

#define GATE_FD 62 /* the command's */

struct standby {
  struct process bash; /* its pid is 0 unless a bash waits */
  struct pipes pipes;
  struct sandbox *sandbox; /* or NULL */
  int gate, mounts;
  struct utsname system;
  double since, until;
  struct buffer paths; /* NUL-terminated: the directory, the watched paths, and each place where bash was looked for */
  struct buffer found; /* what was at those paths */
  size_t program_at;   /* where bash's own path is in `paths` */
};

/* Starts the bash that `request` describes. The keeper exits if it cannot. */
void start_standby(struct standby *standby, const struct request *request, struct tree *tree);
/*
 * Replaces `request` with the one that wakes the bash, and gives the bash its script. Otherwise the keeper stops the bash
 * and exits. It has then announced no start, so the owner asks another keeper.
 */
void await_script(struct standby *standby, const struct assignment *from, struct channel *owner, struct request *request);
/* Announces the start, lets the script run, and returns bash's pid. The caller takes over the pipes and the sandbox. */
pid_t wake_standby(struct standby *standby, const struct request *request, struct channel *owner, struct pipes *pipes, struct sandbox **sandbox);
