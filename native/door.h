/* How a process inside a tree has a service started outside it. src/process/door.ts is the other end. */
#pragma once
#include <sys/types.h>

/* Returns the listening socket, or -1: leases from inside are then refused, and everything else works. */
int open_door(void);

/* Starts the service for one caller, and returns its pid, or -1. */
pid_t answer_door(int door);
