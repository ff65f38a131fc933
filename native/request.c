#include "request.h"

#include <limits.h>
#include <math.h>

#define FIELD(kind, name) {FIELD_##kind, offsetof(struct request, name), 0}
#define NUMBER(name, most) {FIELD_NUMBER, offsetof(struct request, name), most}

/* src/process/keeper/fields.ts has the same tags. */
static const struct field FIELDS[MAX_FIELDS] = {
    [1] = NUMBER(timeout_ms, INFINITY),
    [2] = NUMBER(idle_ms, INFINITY),
    [3] = NUMBER(grace_ms, INFINITY),
    [4] = NUMBER(drain_ms, INFINITY),
    [5] = NUMBER(umask, 0777),
    [6] = NUMBER(columns, USHRT_MAX),
    [7] = NUMBER(rows, USHRT_MAX),
    [8] = FIELD(FLAG, has_stdin),
    [9] = FIELD(FLAG, separate_stderr),
    [10] = FIELD(FLAG, hold_leftovers),
    [11] = FIELD(FLAG, capture_state),
    [12] = FIELD(FLAG, note_listeners),
    [13] = FIELD(TEXT, marker),
    [14] = FIELD(TEXT, cwd),
    [15] = FIELD(TEXT, search_path),
    [16] = FIELD(TEXTS, argv),
    [17] = FIELD(TEXTS, envp),
    [18] = FIELD(BYTES, script),
    [19] = NUMBER(limits.memory_bytes, INFINITY),
    [20] = NUMBER(limits.processes, INFINITY),
    [21] = NUMBER(limits.cpu_ms, INFINITY),
    [22] = FIELD(TEXTS, sandbox.rules),
    [23] = FIELD(TEXTS, sandbox.endpoints),
    [24] = FIELD(TEXT, sandbox.registry),
    [25] = NUMBER(sandbox.holder_pid, INT_MAX),
    [26] = NUMBER(sandbox.holder_started, INFINITY),
    [27] = NUMBER(sandbox.proxy_port, USHRT_MAX),
    [28] = NUMBER(sandbox.proxy_client, 0xffffff),
    [29] = FIELD(TEXTS, watched_paths),
    [30] = FIELD(BYTES, gate_text),
    [31] = FIELD(FLAG, is_checked),
};

bool parse_request(struct frame frame, struct request *request) {
  *request = (struct request){0};
  if (frame.type == FRAME_REQUEST && parse_fields(frame, FIELDS, request) && request->marker && request->cwd &&
      request->search_path && request->argv && request->argv[0] && request->envp)
    return true;
  free_request(request);
  return false;
}

void free_request(struct request *request) { free_fields(FIELDS, request); }
