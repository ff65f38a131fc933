#include "label.h"

#include <stdlib.h>
#include <string.h>

static char *label; /* a sign, then a marker, in the blanks that the owner left in our own environment */
static char *wait_digits;

void write_label(const char *marker, enum sign sign) {
  char *room = getenv("HAWSER_KEEPS");
  if (!room || strlen(marker) >= strlen(room)) return;
  memcpy(room + 1, marker, strlen(marker));
  label = room;
  set_sign(sign);
}

void show_wait(double waited_ms) {
  char *digits = wait_digits = getenv("HAWSER_WAITED");
  unsigned long rest = (unsigned long)waited_ms;
  for (size_t at = digits ? strlen(digits) : 0; at > 0; rest /= 10) digits[--at] = (char)('0' + rest % 10);
}

void clear_wait(void) {
  if (wait_digits) memset(wait_digits, '0', strlen(wait_digits));
  wait_digits = NULL;
}

void set_sign(enum sign sign) {
  if (label) *label = (char)sign;
}

void clear_label(void) {
  if (label) memset(label, '_', strlen(label));
  label = NULL;
}
