/* What the owner asks for, and starting it. */
#pragma once
#include <sys/types.h>

#include "wire.h"

#define SCRIPT_FD 3

enum request_flag { FLAG_STDIN = 1, FLAG_SEPARATE_STDERR = 2, FLAG_HOLD_LEFTOVERS = 4 };

struct request {
  double timeout_ms, idle_ms, grace_ms, drain_ms; /* infinite for "never" */
  double credit;
  mode_t umask;
  unsigned flags;
  /* These point into the frame, and are used only to start the command. */
  char *cwd, *search_path, **argv, **envp, *script;
  size_t script_size;
};

/* The keeper's ends of the command's pipes; -1 where there is none. */
struct pipes {
  int input, output[2];
};

bool parse_request(struct frame frame, struct request *request);
pid_t start_command(const struct request *request, int owner_fd, struct pipes *pipes);
