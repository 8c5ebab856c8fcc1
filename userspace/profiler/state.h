/* The inside of a profiler. Private to this folder. */
#pragma once

#include "profiler/profiler.h"
#include "profiler/recorder.h"
#include "sampler/stream.h"

struct profiler {
	const struct profiler_options *options;
	int epoll_fd, timer_fd;
	struct programs *programs;
	struct clocks *clocks;
	struct stream *stream;
	struct tracker tracker;
	struct recorder *recorder;

	uint64_t profile_start; /* CLOCK_MONOTONIC */
	uint64_t wall_start; /* where the last profile ended, by CLOCK_REALTIME */
	uint64_t next_tidying, next_search, next_census, timer;
	uint64_t wakeups;
	bool muted; /* side-band records wake nobody */
	bool counted_threads;
	bool searching; /* for blocked threads, since some waits go uncaptured */

	/* Counts that have been acted on. */
	uint64_t ticks_lost, events_lost, mappings_lost, waits_skipped, side_band_records;
};

/* Handles everything that has happened, and tells the kernel what came of it. */
int profiler_drain(struct profiler *profiler);
/* Takes the stacks of threads in long waits, or in a `census` of all that are off the CPU. */
int profiler_find_blocked(struct profiler *profiler, bool census);
