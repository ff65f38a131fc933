/* What a keeper tells `hawser ps` through /proc/PID/environ. src/process/label.ts is the other end. */
#pragma once

enum sign { SIGN_RUNNING = 'r', SIGN_HOLDING = 'h', SIGN_KEPT = 'k', SIGN_STOPPING = 's' };

/* Names the innermost tree in a command's environment. */
void write_label(char **command_environment);
void set_sign(enum sign sign);
void clear_label(void);
