#include "request.h"

#include <limits.h>
#include <stdlib.h>

enum { TIMEOUT, IDLE, GRACE, DRAIN, CREDIT, UMASK, FLAGS, COLUMNS, ROWS, ARGC, ENVC, NUMBER_COUNT };

/* The numbers above; then the directory, search path, arguments and environment, each ending in NUL; then the script. */
bool parse_request(struct frame frame, struct request *request) {
  double n[NUMBER_COUNT];
  if (frame.type != FRAME_REQUEST || !frame_numbers(&frame, n, NUMBER_COUNT)) return false;
  if (n[UMASK] > 0777 || n[FLAGS] > 255 || n[ARGC] < 1 || n[ARGC] + n[ENVC] > (double)frame.size) return false;
  if (n[COLUMNS] > USHRT_MAX || n[ROWS] > USHRT_MAX) return false;

  char *cwd = frame_string(&frame), *search_path = frame_string(&frame);
  size_t argc = (size_t)n[ARGC], total = argc + (size_t)n[ENVC] + 2;
  char **strings = resize(NULL, total * sizeof *strings);
  bool whole = cwd && search_path;
  for (size_t i = 0; whole && i < total; i++) {
    if (i == argc || i == total - 1) strings[i] = NULL;
    else whole = (strings[i] = frame_string(&frame)) != NULL;
  }
  if (!whole) {
    free(strings);
    return false;
  }
  *request = (struct request){
      .timeout_ms = n[TIMEOUT], .idle_ms = n[IDLE], .grace_ms = n[GRACE], .drain_ms = n[DRAIN],
      .credit = n[CREDIT], .umask = (mode_t)n[UMASK], .flags = (unsigned)n[FLAGS],
      .size = {.ws_col = (unsigned short)n[COLUMNS], .ws_row = (unsigned short)n[ROWS]},
      .cwd = cwd, .search_path = search_path, .argv = strings, .envp = strings + argc + 1,
      .script = frame.data, .script_size = frame.size,
  };
  return true;
}
