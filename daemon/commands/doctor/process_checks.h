/* What the profiler makes of one process. */
#pragma once

#include "daemon/commands/doctor/findings.h"
#include "profiler/profiler.h"
#include "python/interpreter.h"

/* Call examine_host() first. Each check runs only if those before it leave hope of Python frames. */
void examine_process(struct report *report, const struct layout_set *layouts,
		     const struct profiler_options *options, pid_t pid);
