/* Reading another process: its files under /proc, its memory, and paths as it sees them. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

/* Appends at most `limit` bytes of /proc/PID/NAME. */
int procfs_read(pid_t pid, const char *name, size_t limit, struct buffer *out);

/* What follows "KEY:" and blanks in text like /proc/PID/status, up to the end of the text; or NULL. */
const char *procfs_field(const char *text, const char *key);

/* Reads all of `size` bytes or fails. The process is not stopped, so they may be changing. */
int procfs_read_memory(pid_t pid, uint64_t address, void *out, size_t size);

/* A descriptor of the process's root directory, for procfs_open_in_root(). It outlives the process. */
int procfs_open_root(pid_t pid);

/*
 * Opens a regular file for reading, as a process with that root would find it. Links cannot lead outside, and
 * a FIFO or a device is refused without being opened.
 */
int procfs_open_in_root(int root_fd, const char *path);

/* Turns an O_PATH descriptor into a readable one, if it names a regular file. */
int procfs_reopen_regular(int path_fd);
