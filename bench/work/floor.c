/* The least that starting a program can cost. Prints the time of each call, in milliseconds.
 * Arguments: the number of calls, and the milliseconds to sleep before each. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

extern char **environ;

static double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

int main(int argc, char **argv) {
  char *command[] = {"/bin/true", NULL};
  int gap_ms = argc > 2 ? atoi(argv[2]) : 0;
  for (int left = argc > 1 ? atoi(argv[1]) : 0; left > 0; left--) {
    if (gap_ms > 0) usleep(gap_ms * 1000);
    double start = now_ms();
    pid_t pid;
    if (posix_spawn(&pid, command[0], NULL, NULL, command, environ) != 0 || waitpid(pid, NULL, 0) < 0) return 1;
    printf("%f\n", now_ms() - start);
  }
  return 0;
}
