/* The inside of a profiler. Private to this folder. */
#pragma once

#include "kernel/stream.h"
#include "profiler/profiler.h"
#include "profiler/recorder.h"

struct search {
	uint64_t due, next_census;
	uint64_t waits_skipped; /* the count that has been acted on */
	bool begun;
	bool owed; /* some waits went uncaptured before the last search */
};

struct cut {
	profiles_callback callback;
	void *context;
	struct profile *profile;
};

struct profiler {
	const struct profiler_options *options;
	struct notices notices;
	int epoll_fd, timer_fd;
	struct programs *programs;
	struct perf_events *clocks;
	struct stream *stream;
	struct tracker tracker;
	struct recorder *recorder;
	struct search search;
	ARRAY(struct cut) cuts; /* not delivered yet, the oldest first */

	uint64_t profile_start; /* CLOCK_MONOTONIC */
	uint64_t wall_start; /* where the last profile ended, by CLOCK_REALTIME */
	uint64_t next_tidying, timer;
	uint64_t wakeups;
	bool muted; /* side-band records wake nobody */

	/* Counts that have been acted on. */
	uint64_t ticks_lost, events_lost, mappings_lost, side_band_records;
};

/* Handles everything that has happened, and tells the kernel what came of it. */
int profiler_drain(struct profiler *profiler);
/* Everything since the start or the last call. */
int profiler_collect(struct profiler *profiler, struct profile **ret);

void search_start(struct profiler *profiler);
/* For when `search.due` has come. */
int search_as_needed(struct profiler *profiler, uint64_t now);
/* Takes the stacks of threads in long waits, or in a `census` of all that are off the CPU. */
int search_blocked(struct profiler *profiler, bool census);
