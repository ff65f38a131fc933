/* Linked into the sanitized keeper, whose environment and stderr are not the tests' to choose. */
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

int __real_sigfillset(sigset_t *set);

/* 2 keeps the handler when the launcher resets every disposition. */
const char *__asan_default_options(void) { return "detect_leaks=0:handle_segv=2:handle_sigbus=2:handle_sigfpe=2"; }
const char *__ubsan_default_options(void) { return "print_stacktrace=1"; }

/* The launcher blocks every signal, and a fault that is blocked kills without a report. */
int __wrap_sigfillset(sigset_t *set) {
  return __real_sigfillset(set) | sigdelset(set, SIGSEGV) | sigdelset(set, SIGBUS) | sigdelset(set, SIGFPE);
}

/* Not `log_path`: GCC's UBSan ignores that beside ASan, and a keeper may have no descriptor left to open it with. */
__attribute__((constructor)) static void collect_reports(void) {
  int fd = open(REPORTS, O_WRONLY | O_APPEND);
  if (fd < 0 || dup3(fd, STDERR_FILENO, O_CLOEXEC) < 0) _exit(1);
  close(fd);
}
