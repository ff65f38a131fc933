/* Only Linux has the sandbox and the limits. The owner refuses both before it asks a keeper. */
#include <errno.h>
#include <fcntl.h>

#include "../sandbox.h"
#include "../system.h"

struct sandbox *open_sandbox(const struct sandbox_request *request, bool is_early) { return (void)request, (void)is_early, errno = ENOSYS, NULL; }

int open_inside(const struct sandbox *sandbox, const char *path, int flags) { return (void)sandbox, open(path, flags); }

bool enter_sandbox(const struct sandbox *sandbox) { return (void)sandbox, errno = ENOSYS, false; }

bool enter_directory(const struct sandbox *sandbox, const char *path) { return (void)sandbox, (void)path, errno = ENOSYS, false; }

void finish_entering(struct sandbox *sandbox) { (void)sandbox; }

void queue_denials(struct sandbox *sandbox, struct channel *owner) { (void)sandbox, (void)owner; }

void close_sandbox(struct sandbox *sandbox) { (void)sandbox; }

int find_inside(const struct sandbox *sandbox, const char *path) { return (void)sandbox, (void)path, errno = ENOSYS, -1; }

bool find_unwritable(const struct sandbox *sandbox, const char *path, char real[PATH_MAX]) { return (void)sandbox, (void)path, (void)real, false; }

bool claim_sandbox(struct sandbox *sandbox, const struct sandbox_request *request, pid_t bash, const char *cwd) {
  return (void)sandbox, (void)request, (void)bash, (void)cwd, false;
}

int hold_sandbox(char **arguments) { return (void)arguments, 2; }

struct usage usage_of(const struct process *process) { return (void)process, (struct usage){0}; }

double own_share_of_memory(const struct process *process) { return (void)process, 0; }
