/* escape WAY TAG [FILE]: ways of outliving a parent that a shell cannot write. Each ends by itself within a minute. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static void *fork_and_rest(void *unused) {
  if (fork() == 0) setsid();
  sleep(60);
  return unused;
}

int main(int argc, char **argv) {
  pthread_t thread;
  const char *way = argv[1];
  if (!strcmp(way, "thread")) pthread_create(&thread, NULL, fork_and_rest, NULL);
  if (!strcmp(way, "name")) prctl(PR_SET_NAME, "a) Z 1 1 (\n");
  if (!strcmp(way, "subreaper") && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 && fork() == 0 && fork() > 0) return 0;
  /* The next two cannot be found by their command line. They hold a lock on FILE while they live. */
  if (argc > 3) flock(open(argv[3], O_CREAT | O_RDONLY, 0600), LOCK_EX);
  if (!strcmp(way, "zombie-leader")) {
    pthread_create(&thread, NULL, fork_and_rest, NULL);
    pthread_exit(NULL);
  }
  if (!strcmp(way, "hop")) {
    signal(SIGTERM, SIG_IGN);
    for (time_t end = time(NULL) + 15; time(NULL) < end; setsid())
      if (fork() != 0) _exit(0);
    return 0;
  }
  sleep(60);
}
