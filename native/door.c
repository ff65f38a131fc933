#include "door.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

int open_door(void) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  const char *name = getenv("HAWSER_DOOR");
  if (!name || strlen(name) != sizeof address.sun_path - 1) return -1;
  memcpy(address.sun_path + 1, name, sizeof address.sun_path - 1);
  int door = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (door < 0 || (bind(door, (struct sockaddr *)&address, sizeof address) == 0 && listen(door, SOMAXCONN) == 0))
    return door;
  close(door);
  return -1;
}

/* The owner chose the program. It is told who called, and decides whether that is a descendant of ours. */
static _Noreturn void become_service(int caller, pid_t caller_pid, pid_t launcher) {
  char pids[32];
  sigset_t none;
  sigemptyset(&none);
  snprintf(pids, sizeof pids, "%d:%d", caller_pid, launcher);
  char *argv[] = {getenv("HAWSER_NODE"), getenv("HAWSER_SERVICE"), pids, NULL};
  if (argv[0] && argv[1] && setsid() >= 0 && dup2(caller, STDOUT_FILENO) >= 0 && unsetenv("HAWSER_TREE") == 0 &&
      sigprocmask(SIG_SETMASK, &none, NULL) == 0)
    execv(argv[0], argv);
  _exit(0); /* the caller sees its connection close */
}

pid_t answer_door(int door) {
  struct ucred peer;
  socklen_t size = sizeof peer;
  pid_t launcher = getpid(), pid = -1;
  int caller = accept4(door, NULL, NULL, SOCK_CLOEXEC);
  if (caller < 0) return -1;
  if (getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid()) pid = fork();
  if (pid == 0) become_service(caller, peer.pid, launcher);
  close(caller);
  return pid;
}
