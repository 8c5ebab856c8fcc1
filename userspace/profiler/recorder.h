/* Builds the profile from samples, code objects and waits. It holds all that grows with the samples. */
#pragma once

#include "api/counters.h"
#include "kernel/rule_store.h"
#include "stacks/code_table.h"
#include "stacks/local_walk.h"
#include "stacks/tally.h"
#include "stacks/thread_table.h"
#include "stacks/wait_table.h"
#include "symbols/kernel_symbols.h"

struct recorder {
	struct tracker *tracker;
	const struct profiler_options *options;
	uint64_t period;
	uint64_t stopped; /* when sampling ended, or UINT64_MAX */

	struct rule_store rules;
	struct code_table codes;
	struct local_walker *walker;
	struct wait_table waits;
	struct thread_table threads;
	struct tally tally;
	struct kernel_symbols *kernel_symbols;
	int64_t recovery_allowance;

	struct profile *profile;
	uint64_t profile_number;
	struct profiler_counters counters; /* of `samples_taken`, only the waits */

	/* For a snapshot: decides about each sample, and a wait's then counts at once. */
	bool (*pick)(void *context, const struct sample_record *sample);
	void *pick_context;

	struct raw_stack scratch;
};

int recorder_new(struct tracker *tracker, struct programs *programs, struct recorder **ret);
void recorder_free(struct recorder *recorder);

/* A sample, a code object or the end of a wait. */
int recorder_add(struct recorder *recorder, const struct record *record, size_t size);
/* The output of programs_find_blocked(). */
int recorder_add_blocked(struct recorder *recorder, const struct buffer *samples);
int recorder_add_lost(struct recorder *recorder, uint64_t ticks);
/* For when the ends of waits may have been lost. Drain the ring first. */
void recorder_doubt_waits(struct recorder *recorder);

bool recorder_over_budget(const struct recorder *recorder);
/* Names and merges the stacks so far, which takes a while, and drops what has outgrown its budget. */
int recorder_make_room(struct recorder *recorder);
/* Reads the names of threads that are new. */
int recorder_name_threads(struct recorder *recorder);
/* Gives another second's allowance for reading code objects that the kernel could not send. */
void recorder_allow_recovery(struct recorder *recorder);

/* Hands over the profile up to `now`, without its times, and starts the next. Drain the ring first. */
int recorder_collect(struct recorder *recorder, uint64_t now, struct profile **ret);
