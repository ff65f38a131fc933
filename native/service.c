#include "service.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "setup.h"

void open_service_sockets(struct listening *listening) {
  if (!setup.service_argv || !setup.service_argv[0] || !setup.service_envp) return;
  for (char **address = setup.service_addresses; address && *address; address++) listen_at(listening, *address);
}

void remove_service_sockets(void) {
  for (char **address = setup.service_addresses; address && *address; address++)
    if (**address == '/') unlink(*address);
}

/* A service has many clients, so it must not inherit a low limit from our owner. After a failure, it starts with that one. */
static void raise_descriptor_limit(void) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_NOFILE, &limit) < 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

/*
 * The owner chose the program, and the caller's connection becomes its stdin and stdout. A last argument names the
 * caller and the launcher, so that the program can check that the caller is in one of our trees.
 */
static _Noreturn void become_service(int caller, pid_t caller_pid, pid_t launcher) {
  char pids[32];
  size_t count = 0;
  sigset_t none;
  sigemptyset(&none);
  snprintf(pids, sizeof pids, "%d:%d", caller_pid, launcher);
  while (setup.service_argv[count]) count++;
  char **argv = memcpy(resize(NULL, (count + 2) * sizeof *argv), setup.service_argv, count * sizeof *argv);
  argv[count] = caller_pid ? pids : NULL;
  argv[count + 1] = NULL;
  raise_descriptor_limit();
  if (setsid() >= 0 && fcntl(caller, F_SETFL, 0) == 0 && dup2(caller, STDIN_FILENO) >= 0 &&
      dup2(caller, STDOUT_FILENO) >= 0 && close(caller) == 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0)
    execve(argv[0], argv, setup.service_envp);
  _exit(0); /* the caller sees its connection close */
}

pid_t start_service(int listener) {
  pid_t launcher = getpid(), caller_pid;
  int caller = accept_our_user(listener, &caller_pid);
  if (caller < 0) return -1;
  pid_t pid = fork();
  if (pid == 0) become_service(caller, caller_pid, launcher);
  close(caller);
  return pid;
}
