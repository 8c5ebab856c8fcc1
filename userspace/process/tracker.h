/*
 * Knows the selected processes, and keeps the kernel's configuration of each up to date. Events drive it.
 * /proc serves for what was there before the start and for what the events miss.
 */
#pragma once

#include "api/notices.h"
#include "kernel/perf_events.h"
#include "kernel/programs.h"
#include "process/exec_table.h"
#include "process/process.h"

/* Set the first three, and call module_table_init(). */
struct tracker {
	const struct profiler_options *options;
	struct notices *notices;
	const struct programs *programs;
	struct module_table modules;

	struct map by_pid; /* the living */
	struct map by_image; /* those, and the retired until tracker_publish() */
	struct exec_table execs;
	ARRAY(struct process *) changed;

	uint64_t last_activity; /* the last fork, exec or mapping that could matter */
	bool met_python;
	uint64_t seen, refused;
	bool census_wanted; /* a process was selected late, when its threads may all have been blocked */
	size_t sync_cursor;
};

void tracker_clear(struct tracker *tracker);

int tracker_on_record(struct tracker *tracker, const struct process_record *record);
int tracker_on_side_band(struct tracker *tracker, const struct side_band_event *event);

/* The process that a record is about. One that came and went unseen gets an empty stand-in. */
int tracker_process_of(struct tracker *tracker, const struct record *record, struct process **ret);

/* Takes up a running process, if the target covers it. Returns whether it is selected now. */
int tracker_adopt(struct tracker *tracker, pid_t pid);
/* Drops the process if the kernel no longer has it, and otherwise compares its mappings with /proc soon. */
int tracker_doubt(struct tracker *tracker, struct process *process);
int tracker_readmit(struct tracker *tracker);

/* Notes that the kernel lacked this mapping. */
int tracker_want(struct tracker *tracker, struct process *process, struct mapping *mapping);

/* Brings the kernel up to date, and frees the processes that have gone. */
void tracker_publish(struct tracker *tracker);
/* For about once a second, when all events have been handled. */
int tracker_tidy(struct tracker *tracker, uint64_t now);
