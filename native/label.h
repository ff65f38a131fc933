/*
 * The keeper's job and phase, shown in its environment for `hawser ps`, which has no channel to the keeper and must work
 * when the owner is blocked or dead. Released versions read this format too.
 */
#pragma once

enum sign { SIGN_RUNNING = 'r', SIGN_HOLDING = 'h', SIGN_KEPT = 'k', SIGN_STOPPING = 's', SIGN_WAITING = 'w' };

void write_label(const char *marker, enum sign sign);
/* Shows how long the command's bash waited for its script, which is no part of the job's age. Clear it when that bash ends. */
void show_wait(double waited_ms);
void clear_wait(void);
void set_sign(enum sign sign);
void clear_label(void);
