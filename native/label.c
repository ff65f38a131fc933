#include "label.h"

#include <stdlib.h>
#include <string.h>

#define MARKER_ENTRY "HAWSER_TREE="

static char *label; /* a sign, then a marker, in the blanks that the owner left in our own environment */

void write_label(char **command_environment) {
  char *room = getenv("HAWSER_KEEPS"), **entry = command_environment;
  while (*entry && strncmp(*entry, MARKER_ENTRY, strlen(MARKER_ENTRY)) != 0) entry++;
  if (!room || !*entry) return;
  const char *colon = strrchr(*entry, ':'), *marker = colon ? colon + 1 : *entry + strlen(MARKER_ENTRY);
  if (strlen(marker) >= strlen(room)) return;
  memcpy(room + 1, marker, strlen(marker));
  label = room;
  set_sign(SIGN_RUNNING);
}

void set_sign(enum sign sign) {
  if (label) *label = (char)sign;
}

void clear_label(void) {
  if (label) memset(label, '_', strlen(label));
  label = NULL;
}
