/* Names for JIT code, from the /tmp/perf-PID.map that a process writes. */
#pragma once

#include "symbols/symbols.h"

/* A descriptor of the process's /tmp. Unlike its root, this still leads there once its mounts have gone. */
int perf_map_open_folder(pid_t tid);

/*
 * Like symbols_resolve(). `pid` is the process's id in its own namespace. A map that is missing, or is not a
 * regular file that belongs to `owner` or to root, names nothing.
 */
int perf_map_resolve(int folder_fd, pid_t pid, uid_t owner, bool keep_mangled, const uint64_t *addresses,
		     size_t count, symbol_callback callback, void *context);

/* Like symbols_resolve(). If `fd` is -1, nothing has a name. */
int perf_map_read(int fd, bool keep_mangled, const uint64_t *addresses, size_t count,
		  symbol_callback callback, void *context);
