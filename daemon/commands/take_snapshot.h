/* One sample of every thread, running or blocked, for `dump` and `doctor`. */
#pragma once

#include "profiler/profiler.h"

/* Of the processes that `options` names, without their descendants. */
int snapshot_take(const struct profiler_options *options, struct profile **ret, struct failure *failure);
