/* Whether this kernel, and our privileges, allow sampling. */
#pragma once

#include "daemon/commands/doctor/findings.h"
#include "profiler/profiler.h"

void examine_host(struct report *report, const struct profiler_options *options);
