#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "members.h"
#include "request.h"
#include "system.h"
#include "terminal.h"

struct start {
  const struct request *request;
  const struct sandbox *sandbox;
  int owner_fd;
  const int *fds; /* these four become the command's stdio and SCRIPT_FD */
};

static _Noreturn void fail(int owner_fd, enum start_stage stage, int error) {
  send_at_once(owner_fd, FRAME_FAILED, NUMBERS(stage, error));
  _exit(0); /* nothing ran, so the launcher has nothing to stop */
}

/* Returns the error if `path` is there and cannot be run, and 0 if it is not there. */
static int try_exec(const char *path, const struct request *request) {
  execve(path, request->argv, request->envp);
  int error = errno; /* ENOENT also means a missing interpreter, and EACCES an unreadable folder */
  return access(path, F_OK) == 0 ? error : 0;
}

/* Like execvp, but on the command's own PATH, and never handing an unknown format to a shell. */
static int exec_on_path(const struct request *request) {
  const char *name = request->argv[0];
  if (strchr(name, '/')) return try_exec(name, request);
  size_t name_size = strlen(name) + 1;
  int denied = 0;
  for (const char *folder = request->search_path, *end;; folder = end + 1) {
    end = folder + strcspn(folder, ":");
    size_t size = (size_t)(end - folder);
    char path[PATH_MAX];
    if (size + 1 + name_size <= sizeof path) {
      memcpy(path, folder, size);
      if (size > 0) path[size++] = '/'; /* an empty entry is the current directory */
      memcpy(path + size, name, name_size);
      int error = try_exec(path, request);
      if (error == EACCES) denied = error;
      else if (error) return error;
    }
    if (!*end) return denied;
  }
}

/* Runs in the child, which may share the keeper's memory. All of the keeper's other descriptors close on exec. */
static _Noreturn void become_command(const void *context, unsigned long long started) {
  const struct start *start = context;
  const struct request *request = start->request;
  const int owner_fd = start->owner_fd, *fds = start->fds;
  sigset_t none;
  sigemptyset(&none);
  if (setsid() < 0 || (request->columns >= 1 && ioctl(fds[0], TIOCSCTTY, 0) < 0)) fail(owner_fd, STAGE_SET_UP, errno);
  /* Sent before anything can run, so an owner that never saw it may safely ask another keeper. */
  send_at_once(owner_fd, FRAME_STARTED, NUMBERS(getpid(), (double)started));
  if (start->sandbox && !enter_sandbox(start->sandbox)) fail(owner_fd, STAGE_SANDBOX, errno);
  umask((mode_t)request->umask);
  if (start->sandbox ? !enter_directory(start->sandbox, request->cwd) : chdir(request->cwd) < 0) fail(owner_fd, STAGE_CHDIR, errno);
  for (int i = 0; i < 4; i++)
    if (fds[i] >= 0 && dup2(fds[i], i < 3 ? i : SCRIPT_FD) < 0) fail(owner_fd, STAGE_SET_UP, errno);
  sigprocmask(SIG_SETMASK, &none, NULL);
  int error = exec_on_path(request);
  fail(owner_fd, error ? STAGE_EXEC : STAGE_LOOK_UP, error ? error : ENOENT);
}

/* Returns the command's end of a new pipe. Only the keeper's end is non-blocking. */
static int open_pipe(int owner_fd, int command_side, int *keeper_end) {
  int ends[2];
  if (!open_pipe_ends(ends) || fcntl(ends[!command_side], F_SETFL, O_NONBLOCK) < 0)
    fail(owner_fd, STAGE_SET_UP, errno);
  *keeper_end = ends[!command_side];
  return ends[command_side];
}

static int open_script(const struct request *request, int owner_fd) {
  int fd = open_unnamed_file();
  if (fd < 0) fail(owner_fd, STAGE_SET_UP, errno);
  for (size_t done = 0; done < request->script.size;) {
    ssize_t wrote = pwrite(fd, request->script.data + done, request->script.size - done, (off_t)done);
    if (wrote < 0) fail(owner_fd, STAGE_SET_UP, errno);
    done += (size_t)wrote;
  }
  return fd;
}

/* Descriptors 0 to 2 must be open on /dev/null, so that no new one lands where another is copied to. */
pid_t start_command(const struct request *request, int owner_fd, struct pipes *pipes, struct tree *tree, struct sandbox **sandbox) {
  int fds[4] = {-1, -1, -1, -1};
  if (request->sandbox.rules && !*sandbox && !(*sandbox = open_sandbox(&request->sandbox, false))) fail(owner_fd, STAGE_SANDBOX, errno);
  *pipes = (struct pipes){-1, {-1, -1}, -1, -1, -1};
  if (request->columns >= 1) {
    if (!open_terminal(pipes, *sandbox, request->columns, request->rows)) fail(owner_fd, STAGE_SET_UP, errno);
    fds[0] = fds[1] = fds[2] = pipes->slave;
  } else {
    if (request->has_stdin) fds[0] = open_pipe(owner_fd, 0, &pipes->input);
    /* Through the keeper's own /dev/null, root could change that file's mode. */
    else if (*sandbox && (fds[0] = open_inside(*sandbox, "/dev/null", O_RDONLY | O_CLOEXEC)) < 0) fail(owner_fd, STAGE_SANDBOX, errno);
    fds[1] = open_pipe(owner_fd, 1, &pipes->output[0]);
    fds[2] = request->separate_stderr ? open_pipe(owner_fd, 1, &pipes->output[1]) : fds[1];
  }
  if (request->script.size > 0) fds[3] = open_script(request, owner_fd);
  if (request->capture_state) pipes->script = fds[3];

  pid_t pid = fork_command(tree, request->marker, become_command, &(struct start){request, *sandbox, owner_fd, fds});
  if (pid < 0) fail(owner_fd, STAGE_SET_UP, errno);
  if (*sandbox) finish_entering(*sandbox);
  for (int i = 0; i < 4; i++)
    if (fds[i] >= 0 && fds[i] != pipes->slave && fds[i] != pipes->script && (i != 2 || fds[2] != fds[1]))
      close(fds[i]);
  return pid;
}
