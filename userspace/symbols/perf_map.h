/* Names for JIT code, from the /tmp/perf-PID.map that a process writes. */
#pragma once

#include "symbols/symbols.h"

/* Like symbols_resolve(). If `fd` is -1, nothing has a name. */
int perf_map_resolve(int fd, bool keep_mangled, const uint64_t *addresses, size_t count,
		     symbol_callback callback, void *context);
