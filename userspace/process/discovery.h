/* Finds the target's processes in /proc: at the start, and again when events were lost. */
#pragma once

#include "process/tracker.h"

/* Checks that the target exists. `ret_cgroup` is the kernel's id for its cgroup, or 0. */
int discovery_check(const struct profiler_options *options, uint64_t *ret_cgroup, struct failure *failure);

int discovery_scan(struct tracker *tracker);
int discovery_rescan(struct tracker *tracker);
