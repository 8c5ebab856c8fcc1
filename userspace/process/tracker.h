/*
 * Knows the selected processes, and keeps the kernel's configuration of each up to date. Records drive it.
 * /proc serves for what was there before the start and for what the records miss.
 */
#pragma once

#include "process/announcements.h"
#include "process/departed.h"
#include "process/exec_table.h"
#include "process/process.h"
#include "process/rule_loader.h"
#include "process/selection.h"

/* The tracker borrows all of these. */
struct tracker_options {
	const struct selection *selection;
	struct kernel *kernel;
	struct helper *helper;
	struct notices *notices;
	/* Gets the records that are not about a process's life or mappings. It is a handler as in backlog.h. */
	record_handler on_other_record;
	/* Optional: gets those of forks, execs and exits, once they have been handled. It must not wait. */
	record_handler on_process_record;
	void *context;
};

/* It must not move. */
struct tracker {
	struct tracker_options options;
	struct backlog backlog;
	struct module_table modules;
	struct module_finder finder;
	struct rule_loader rules;

	struct map by_pid; /* the living */
	struct map by_image; /* those, and the retired until tracker_publish() */
	struct departed departed; /* and those, after it */
	struct exec_table execs;
	struct announcements announcements;
	ARRAY(struct process *) changed;

	uint64_t last_activity; /* the last fork, exec or mapping that could matter */
	bool found_python;
	uint64_t seen, refused;
	bool selected_late; /* a process was, when its threads may all have been blocked already */
	uint64_t next_review; /* when tracker_review_due() has something to do */
	uint64_t reviews_paid_until;
	size_t sync_cursor, review_cursor;
	bool syncs_waiting; /* for the helper */
};

void tracker_init(struct tracker *tracker, const struct tracker_options *options);
/* The helper must have been freed. */
void tracker_clear(struct tracker *tracker);

/* Every record passes here, so that those of one process are handled in order. `context` is the tracker. */
int tracker_submit(void *context, const struct record *record, size_t size);
/* Goes on with the comparisons with /proc whose answers have come. Submit all records first. */
int tracker_resume_syncs(struct tracker *tracker);
/* Blocks until no record waits, which is for when nothing is being sampled. */
int tracker_wait(struct tracker *tracker);

/*
 * The process that a record is about, for use in `on_other_record`; it may fail with -EINPROGRESS. One that
 * came and went unseen gets an empty stand-in.
 */
int tracker_process_of(struct tracker *tracker, const struct record *record, struct process **ret);
/* The same for unsent time. The result is NULL if that was of a program that turned out not to be a Python. */
int tracker_process_of_unsent(struct tracker *tracker, const struct unsent_record *record,
			      struct process **ret);
/* A process that is known, even if it has lately gone; or NULL. */
struct process *tracker_find(struct tracker *tracker, uint64_t image);

/* Drops the process if the kernel no longer has it, and otherwise compares its mappings with /proc soon. */
int tracker_recheck(struct tracker *tracker, struct process *process);
int tracker_readmit(struct tracker *tracker);
/* Looks for changes of user, cgroup and title in the processes whose turn it is. */
int tracker_review_due(struct tracker *tracker, uint64_t now);

/* Notes that the kernel lacked this mapping. */
int tracker_want(struct tracker *tracker, struct process *process, struct mapping *mapping);

/* Has the kernel time its waits even if it times no others, as they may be part of its tasks' time. */
int tracker_note_tasks(struct tracker *tracker, struct process *process);

/* Brings the kernel up to date, and lets go of the processes that have gone. */
void tracker_publish(struct tracker *tracker);
/* For about once a second, when all records have been submitted. */
int tracker_tidy(struct tracker *tracker, uint64_t now);
