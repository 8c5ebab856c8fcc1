/* The inside of a profiler. Private to this folder. */
#pragma once

#include "profiler/naming_thread.h"
#include "profiler/profiler.h"
#include "profiler/recorder.h"
#include "resident/page_sizes.h"

struct cut {
	profiles_callback callback;
	void *context;
	uint64_t time; /* when it was asked for */
};

struct profiler {
	const struct profiler_options *options;
	uint64_t period;
	struct page_sizes pages; /* only with SOURCE_FAULT */
	struct notices notices;
	int epoll_fd, timer_fd;

	struct recipe_set *own_recipes;
	const struct recipe_set *recipes; /* those, or the survey's */
	struct kernel *kernel;
	struct helper *helper; /* the sampling thread's */
	struct tracker tracker;
	struct recorder recorder;
	struct name_sources names;
	struct naming_thread *naming;

	/* Times are CLOCK_MONOTONIC, unless said otherwise. */
	uint64_t started; /* 0 until then */
	uint64_t stopped; /* UINT64_MAX until then */
	uint64_t profile_start;
	uint64_t wall_start; /* where the last profile ended, by CLOCK_REALTIME */
	ARRAY(struct cut) cuts; /* those not delivered yet, the oldest first */
	size_t cuts_sealed; /* how many of them are being named */

	uint64_t next_tidying, next_rescan, timer;
	uint64_t events_lost, side_band_lost; /* the counts that have been acted on */
};

/* Selects the processes that are there already. */
int profiler_select(struct profiler *profiler, struct failure *failure);
/* Dispatches until no record waits for the helper and no source is catching up, or for a second at most. */
int profiler_catch_up(struct profiler *profiler);
/* Once sampling has stopped, tells the user if no Python was ever found. */
void profiler_report_missing_python(struct profiler *profiler);

/* Handles everything that has happened, and tells the kernel what came of it. */
int profiler_drain(struct profiler *profiler);

/* As kernel_find_blocked(), on any kernel. It is in blocked_threads.c. */
int profiler_find_blocked(struct profiler *profiler, const struct blocked_search *search,
			  struct buffer *samples);
/* Has the stacks of those that are `wanted` walked, and passed to their source. */
int profiler_submit_blocked(struct profiler *profiler, const struct buffer *samples,
			    bool (*wanted)(void *context, const struct sample_record *sample), void *context);

struct sample_filter {
	bool (*accept)(void *context, const struct sample_view *view);
	void *context;
};

/* As profiler_snapshot(). With a filter, each thread's stack is that of its first sample that is accepted. */
int snapshot_take(const struct profiler_options *options, const struct sample_filter *filter,
		  struct snapshot *ret, struct failure *failure);

/* These are in cuts.c. The first seals the batches that are due, and the second delivers what has been named. */
int cuts_seal(struct profiler *profiler, uint64_t now);
int cuts_deliver(struct profiler *profiler);
/* When cuts_seal() must be called at the latest, or UINT64_MAX. */
uint64_t cuts_due(const struct profiler *profiler);
/* Closes the files on mounts that no process uses any more, once the samples in them have been named. */
int cuts_free_mounts(struct profiler *profiler);
