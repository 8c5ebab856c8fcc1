/* The file of --stats: the profiler's counters and what the run cost, as one flat JSON object. */
#pragma once

#include "api/counters.h"
#include "base/failure.h"

/* Times are of CLOCK_MONOTONIC. The caller sets those after `began` as they come; 0 is never. */
struct stats {
	uint64_t began;
	uint64_t started; /* sampling */
	uint64_t first_sample;
	uint64_t stopped;
	uint64_t written; /* the profile */
	int bpf_fd;
};

/* With CAP_SYS_ADMIN, has the kernel time all BPF programs on the host until stats_clear(). */
void stats_begin(struct stats *stats);
int stats_write(const struct stats *stats, const struct profiler_counters *counters, const char *path,
		struct failure *failure);
/* Accepts a zeroed one. Suits _cleanup_(). */
void stats_clear(struct stats *stats);
