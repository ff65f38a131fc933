/* From the kernel's headers, which not every system with a compiler has, and which may be older than the kernel. */
#pragma once
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#if defined(__x86_64__)
#define OWN_ARCH 0xc000003eu
#elif defined(__aarch64__)
#define OWN_ARCH 0xc00000b7u
#else
#define OWN_ARCH 0u /* the holder then reports that there is no seccomp */
#endif

/* These calls have the same number on every architecture. */
enum {
  CALL_PIDFD_SEND_SIGNAL = 424,
  CALL_IO_URING_SETUP = 425,
  CALL_OPEN_TREE = 428,
  CALL_MOVE_MOUNT = 429,
  CALL_PIDFD_OPEN = 434,
  CALL_CLONE3 = 435,
  CALL_OPENAT2 = 437,
  CALL_PIDFD_GETFD = 438,
  CALL_MOUNT_SETATTR = 442,
  CALL_LANDLOCK_CREATE = 444,
  CALL_LANDLOCK_ADD = 445,
  CALL_LANDLOCK_RESTRICT = 446,
  CALL_FCHMODAT2 = 452,
};

struct open_options {
  uint64_t flags, mode, resolve;
};
enum { NO_SYMLINKS = 0x04, IN_ROOT = 0x10 };

struct mount_changes {
  uint64_t set, clear, propagation, user_namespace;
};
enum { MOUNT_READ_ONLY = 1, MOUNT_NO_DEVICES = 4, WHOLE_TREE = 0x8000, CLONE_TREE = 1, FROM_FD = 0x04, TO_FD = 0x40 };

struct file_status {
  uint32_t mask, block_size;
  uint64_t attributes;
  uint32_t links, user, group;
  uint16_t mode, padding;
  uint64_t unused[14], mount, spare[13];
};
enum { WITH_TYPE = 1, WITH_MOUNT = 0x1000, IS_MOUNT_ROOT = 0x2000 };

struct instruction {
  uint16_t code;
  uint8_t if_true, if_false;
  uint32_t value;
};

/* A system call that waits for the keeper's answer. */
struct notice {
  uint64_t id;
  uint32_t pid, flags; /* the pid is that of the calling thread */
  int32_t number;
  uint32_t arch;
  uint64_t address, args[6];
};

struct notice_answer {
  uint64_t id;
  int64_t value;
  int32_t error;
  uint32_t flags;
};

struct notice_descriptor {
  uint64_t id;
  uint32_t flags, source, target, target_flags;
};

/* musl's `ioctl` takes an int, which these requests do not fit. */
#define notice_ioctl(notices, request, argument) syscall(SYS_ioctl, notices, request, argument)
#define RECEIVE_NOTICE _IOWR('!', 0, struct notice)
#define ANSWER_NOTICE _IOWR('!', 1, struct notice_answer)
#define NOTICE_IS_VALID _IOW('!', 2, uint64_t)
#define ANSWER_WITH_DESCRIPTOR _IOW('!', 3, struct notice_descriptor)
#define SET_NOTICE_FLAGS _IOW('!', 4, uint64_t)
enum { LET_CALL_RUN = 1, DESCRIPTOR_IS_RESULT = 2, WAKE_ON_SAME_CPU = 1 };
