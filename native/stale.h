/* Compares a checkpoint's index with the disk. */
#pragma once

/* Prints the path of each entry whose inode or ctime is not as recorded, with a NUL after it. Returns an exit code. */
int list_stale_entries(const char *project, const char *index);
