#include "fields.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static bool parse_texts(struct frame value, char ***into) {
  size_t count = 0;
  for (struct frame rest = value; rest.size > 0; count++)
    if (!frame_string(&rest)) return false;
  char **texts = *into = resize(NULL, (count + 1) * sizeof *texts);
  while (value.size > 0) *texts++ = frame_string(&value);
  *texts = NULL;
  return true;
}

static bool parse_value(struct frame value, const struct field *field, void *into) {
  switch (field->kind) {
  case FIELD_FLAG: return *(bool *)into = value.size == 0;
  case FIELD_NUMBER: return frame_numbers(&value, into, 1) && value.size == 0 && *(double *)into <= field->most;
  case FIELD_TEXT: return (*(char **)into = frame_string(&value)) && value.size == 0;
  case FIELD_TEXTS: return parse_texts(value, into);
  case FIELD_BYTES: return *(struct bytes *)into = (struct bytes){value.data, value.size}, true;
  default: return false;
  }
}

bool parse_fields(struct frame frame, const struct field table[MAX_FIELDS], void *into) {
  struct buffer rest = {frame.data, 0, frame.size, frame.size};
  uint64_t seen = 0;
  for (struct frame value; buffer_next_frame(&rest, &value);) {
    unsigned tag = value.type;
    if (tag >= MAX_FIELDS || seen >> tag & 1) return false;
    seen |= (uint64_t)1 << tag;
    if (!parse_value(value, &table[tag], (char *)into + table[tag].offset)) return false;
  }
  return buffer_size(&rest) == 0;
}

void free_fields(const struct field table[MAX_FIELDS], void *parsed) {
  for (const struct field *field = table; field < table + MAX_FIELDS; field++) {
    if (field->kind != FIELD_TEXTS) continue;
    char ***texts = (char ***)((char *)parsed + field->offset);
    free(*texts);
    *texts = NULL;
  }
}
