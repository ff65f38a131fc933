/* A checkpoint looks at every file twice for each command, and lstat takes five times as long from JavaScript.
 * src/checkpoints/store/index-file.ts describes the index. Any doubt counts as stale, and the owner then looks itself. */
#include "stale.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __APPLE__
#define st_ctim st_ctimespec
#endif

enum { SLICE_BYTES = 32 * 1024, MAX_THREADS = 8 };

/* The threads take the index in slices. An entry belongs to the slice that holds the NUL before it. */
struct work {
  int project;
  const char *index;
  size_t size;
  atomic_size_t next_slice;
};

/* The folder of the last entry. The kernel finds a name faster in an open folder than from the project's top. */
struct open_folder {
  int fd;
  size_t length;
  char path[PATH_MAX];
};

/* Reads digits, and steps over the character after them. */
static uint64_t take_number(const char **at) {
  uint64_t number = 0;
  for (; **at >= '0' && **at <= '9'; ++*at) number = number * 10 + (uint64_t)(**at - '0');
  if (**at) ++*at;
  return number;
}

static bool look_up(int project, struct open_folder *folder, const char *path, struct stat *status) {
  const char *slash = strrchr(path, '/');
  if (!slash) return fstatat(project, *path ? path : ".", status, AT_SYMLINK_NOFOLLOW) == 0;
  size_t length = (size_t)(slash - path);
  if (length >= sizeof folder->path) return false;
  if (length != folder->length || memcmp(path, folder->path, length) != 0) {
    if (folder->fd >= 0) close(folder->fd);
    memcpy(folder->path, path, folder->length = length);
    folder->path[length] = 0;
    folder->fd = openat(project, folder->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  }
  return fstatat(folder->fd, slash + 1, status, AT_SYMLINK_NOFOLLOW) == 0;
}

static void check_entry(int project, struct open_folder *folder, const char *entry) {
  /* The owner holds both numbers as doubles, so an inode may be rounded, and a time may be a microsecond off. */
  double inode = (double)take_number(&entry);
  bool any_time = *entry == '-';
  int64_t recorded_us = (int64_t)take_number(&entry);
  const char *tab = strchr(entry, '\t'), *path = tab ? tab + 1 : "";
  struct stat status;
  if (tab && look_up(project, folder, path, &status) && (double)status.st_ino == inode) {
    int64_t changed_us = (int64_t)status.st_ctim.tv_sec * 1000000 + status.st_ctim.tv_nsec / 1000;
    if (any_time || (recorded_us > 0 && recorded_us >= changed_us - 1 && recorded_us <= changed_us + 1)) return;
  }
  fwrite(path, 1, strlen(path) + 1, stdout);
}

static void *check_slices(void *argument) {
  struct work *work = argument;
  struct open_folder folder = {.fd = -1};
  const char *last = work->index + work->size - 1;
  for (size_t start; (start = atomic_fetch_add(&work->next_slice, 1) * SLICE_BYTES) < work->size;) {
    const char *nul = work->index + start + strlen(work->index + start);
    for (; nul < last && (size_t)(nul - work->index) < start + SLICE_BYTES; nul += strlen(nul + 1) + 1)
      check_entry(work->project, &folder, nul + 1);
  }
  if (folder.fd >= 0) close(folder.fd);
  return NULL;
}

int list_stale_entries(const char *project, const char *index) {
  struct work work = {.project = open(project, O_RDONLY | O_DIRECTORY | O_NOFOLLOW)};
  struct stat status;
  int fd = open(index, O_RDONLY);
  if (work.project < 0 || fd < 0 || fstat(fd, &status) < 0 || status.st_size == 0) return 1;
  work.size = (size_t)status.st_size;
  work.index = mmap(NULL, work.size, PROT_READ, MAP_PRIVATE, fd, 0);
  if (work.index == MAP_FAILED || work.index[work.size - 1] != 0) return 1;

  pthread_t threads[MAX_THREADS];
  long wanted = work.size > 2 * SLICE_BYTES ? sysconf(_SC_NPROCESSORS_ONLN) : 1, count = 1;
  while (count < wanted && count < MAX_THREADS && pthread_create(&threads[count], NULL, check_slices, &work) == 0)
    count++;
  check_slices(&work);
  while (--count > 0) pthread_join(threads[count], NULL);
  return fflush(stdout) == 0 && !ferror(stdout) ? 0 : 1;
}
