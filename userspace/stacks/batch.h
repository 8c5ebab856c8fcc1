/*
 * The samples of a stretch of time, not named yet. The sampling thread fills a batch and seals it. A sealed
 * batch has all that naming needs and no longer changes, so another thread may read it while sampling goes on.
 */
#pragma once

#include "process/process.h"
#include "stacks/code_table.h"
#include "stacks/tally.h"
#include "stacks/thread_table.h"

/* The `process` of a lost sample that could be anyone's. */
#define UNKNOWN_PROCESS UINT32_MAX

struct batch_process {
	pid_t pid;
	char name[PROCESS_TITLE_SIZE]; /* its latest */
	uint32_t labels; /* in the tally's label sets */
};

struct batch_module {
	struct module *module; /* a reference. Only the members that never change may be read. */
	struct held_file file; /* as it was at sealing */
};

/* A sample, as it came. */
struct event {
	uint32_t stack; /* in the tally */
	uint32_t thread; /* or UNKNOWN_THREAD */
	uint64_t end; /* of the time that it stands for, by CLOCK_MONOTONIC */
	struct weight weight;
};

struct batch {
	uint64_t number; /* never 0 */
	struct tally tally;
	struct thread_table threads;
	ARRAY(struct batch_process) processes;
	ARRAY(struct event) events; /* for timelines. A sample whose time is not known has none. */
	uint64_t opened; /* CLOCK_MONOTONIC */

	/* From sealing on. */
	uint64_t sealed;
	bool only_one_process; /* has been selected since the start */
	address_set native_addresses;
	struct map modules; /* number -> struct batch_module */
	struct code_table codes;
};

int batch_new(uint64_t number, struct batch **ret);
/* For the sampling thread alone, since it gives back the modules. */
void batch_free(struct batch *batch);
DEFINE_CLEANUP(struct batch *, batch_free)

int batch_add_process(struct batch *batch, struct process *process, uint32_t *ret_index);
/* Takes what its stacks refer to from the tracker and from `codes`. */
int batch_seal(struct batch *batch, const struct tracker *tracker, const struct code_table *codes);
/* The same for a batch whose threads have their names. */
int batch_seal_named(struct batch *batch, const struct module_table *modules, const struct code_table *codes);
