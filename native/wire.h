/* Frames between an owner and its launcher or keepers. src/process/keeper/frames.ts is the other end. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#define PROTOCOL_VERSION 4
#define HEADER_BYTES 5 /* the type, then the payload's length as 32 bits, little-endian */
#define MAX_FRAME_BYTES (128u << 20)

/* A payload is a fixed count of doubles, named here in order, and then bytes. */
enum frame_type {
  /* owner to keeper */
  FRAME_REQUEST = 1, /* ; the tagged fields of request.c */
  FRAME_STDIN = 2,   /* ; bytes */
  FRAME_STDIN_END = 3,
  FRAME_CREDIT = 4,    /* more output bytes allowed */
  FRAME_STOP = 5,      /* grace in ms; a later one can only shorten it */
  FRAME_HAND_OVER = 6, /* ; the record to remove when the kept leftovers end, and NUL */
  FRAME_KEEP_TAIL = 7, /* stream, bytes: from now on only so much of its end is wanted */
  FRAME_RESIZE = 8,    /* columns, rows */
  FRAME_LIST = 9,      /* asks for FRAME_MEMBERS */
  FRAME_ASK_MODES = 10, /* asks for FRAME_MODES */
  FRAME_EXTEND = 11,    /* ms to add to the timeout; asks for FRAME_EXTENDED */
  FRAME_CHECK = 12,     /* a script is being planned for the bash that waits; asks for FRAME_LISTENERS */
  /* owner to launcher */
  FRAME_FOLDER = 16, /* ; a folder to remove when the owner ends, and NUL */
  FRAME_SETUP = 17,  /* ; the tagged fields of setup.c. This is the first frame. */
  FRAME_OPEN = 18,   /* an id for a new forwarded connection, which gets a keeper */
  /* between owner and launcher, in both directions */
  FRAME_SELECT = 19, /* the id of the forwarded connection that FRAME_DATA belongs to from now on */
  FRAME_DATA = 20,   /* ; bytes of that connection */
  FRAME_CLOSE = 21,  /* the id of a forwarded connection that has ended */
  /* keeper to owner */
  FRAME_HELLO = 32,   /* keeper's pid; the launcher's token */
  FRAME_STARTED = 33, /* command's pid and start time */
  FRAME_FAILED = 34,  /* start_stage, errno */
  FRAME_STDOUT = 35,  /* ; bytes */
  FRAME_STDERR = 36,
  FRAME_STDIN_TAKEN = 37, /* bytes that reached the command's pipe */
  FRAME_STDIN_CLOSED = 38,
  FRAME_LEFTOVER = 39, /* pid, start time, fate, whether the text is cut; command line */
  FRAME_REPORT = 40,   /* see report() in keeper.c */
  FRAME_SKIPPED = 41,  /* stream, bytes left out of it here */
  FRAME_STOPPING = 42, /* cause, status: known at once, in case the keeper does not live to report */
  FRAME_MEMBERS = 43,  /* a terminal's foreground group, a count, each one's pid, start time and group; stdin's name */
  FRAME_STATE = 44,    /* ; what the shell wrote after its script */
  FRAME_MODES = 45,    /* unread bytes, then a terminal's input and local flags; its keys. See terminal.h. */
  FRAME_UNREAD = 46,   /* bytes of input that the command never read */
  FRAME_LISTENERS = 47, /* the inode of each TCP listener; comes before FRAME_STARTED */
  FRAME_DENIAL = 50,    /* a kind of enum denial; the target, and for a file that was moved aside, NUL and its new path */
  FRAME_EXTENDED = 51,  /* the ms until the new timeout, or -1 if the command has exited or is being stopped */
  /* launcher to owner, which also gets FRAME_FAILED and FRAME_LEFTOVER from it */
  FRAME_READY = 48, /* PROTOCOL_VERSION, whether orphans are adopted; the token, then the role and each direct address, with NULs */
  FRAME_SWEPT = 49, /* pid of a killed keeper, its wait status, whether its tree is empty */
};

enum start_stage { STAGE_SET_UP, STAGE_CHDIR, STAGE_LOOK_UP, STAGE_EXEC, STAGE_ADOPT, STAGE_SANDBOX };

struct buffer {
  char *data;
  size_t start, end, capacity;
};

struct frame {
  unsigned char type; /* a frame_type, or the tag of a field */
  char *data; /* valid until the next channel_receive */
  size_t size;
};

/*
 * A socket that is never waited on: what cannot be sent yet stays in `out`. It is used with read and write alone,
 * because some sandboxes refuse the calls that are special to sockets. SIGPIPE is blocked.
 */
struct channel {
  int fd; /* -1 once the peer has gone */
  struct buffer in, out;
};

/* Expands to the `numbers, count` arguments of the functions below. */
#define NUMBERS(...) (double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double)

void *resize(void *memory, size_t size);
size_t buffer_size(const struct buffer *buffer);
char *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_append(struct buffer *buffer, const void *data, size_t size);
bool buffer_next_frame(struct buffer *buffer, struct frame *frame);

void write_header(char *header, enum frame_type type, size_t size);
bool frame_numbers(struct frame *frame, double *numbers, size_t count);
char *frame_string(struct frame *frame);
void send_at_once(int fd, enum frame_type type, const double *numbers, size_t count);

bool prepare_socket(int fd);
void channel_receive(struct channel *channel);
bool channel_next(struct channel *channel, struct frame *frame);
void channel_queue(struct channel *channel, enum frame_type type, const double *numbers, size_t count,
                   const void *bytes, size_t size);
void channel_flush(struct channel *channel);
bool channel_is_read(const struct channel *channel);
void channel_close(struct channel *channel);
short channel_events(const struct channel *channel);
