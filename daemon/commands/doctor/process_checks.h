/* What the profiler makes of one process. */
#pragma once

#include "daemon/commands/doctor/findings.h"
#include "helper/helper.h"
#include "profiler/profiler.h"

/* Call examine_host() first. Each check runs only if those before it leave hope of Python frames. */
void examine_process(struct report *report, struct helper *helper, const struct profiler_options *options,
		     pid_t pid);
