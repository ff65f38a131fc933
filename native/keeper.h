/* What the launcher hands to each keeper that it forks. */
#pragma once
#include <stdbool.h>

#include "process.h"
#include "request.h"

#define TOKEN_BYTES 16
#define MAX_SPARED 16

/* In memory shared with the launcher, which needs it if the keeper is killed. */
struct slot {
  pid_t pid; /* 0 when free */
  int status;
  bool killed;   /* its tree is being stopped by the launcher */
  bool released; /* its tree is no longer the owner's: neither waited for nor stopped */
  bool forwarded; /* the launcher forwards its connection, and has not closed it */
  double grace_ms;
  struct trail *trail; /* valid in the launcher, and in this keeper */
  struct process spared[MAX_SPARED]; /* its children when it was released */
};

struct assignment {
  int owner_fd, signals_fd;
  pid_t launcher;
  const char *token;
  volatile struct slot *slot;
};

bool await_request(const struct assignment *from, struct channel *owner, struct request *request);
void send_listeners(struct channel *owner);
_Noreturn void keep_command(struct assignment assignment);
