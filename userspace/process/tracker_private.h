/* What tracker_records.c and tracker_review.c do to the table of processes that tracker.c keeps. */
#pragma once

#include "process/tracker.h"

/* The backlog's handler. */
int tracker_handle_record(void *tracker, const struct record *record, size_t size);

/* Takes the process over. It succeeds whatever had its PID, unless that is known to be later. */
int tracker_add(struct tracker *tracker, struct process *process);
/* The same for a process that is not a fork, which must be admitted. The kernel hears of it at once. */
int tracker_select(struct tracker *tracker, struct process *process);
/* It has exited or called exec. Accepts NULL. */
int tracker_retire(struct tracker *tracker, struct process *process);

/* These two may fail with -EINPROGRESS. The second changes nothing if /proc no longer shows this image. */
int tracker_add_mapping(struct tracker *tracker, struct process *process, const struct mapped_file *mapping,
			uint64_t time);
int tracker_sync_space(struct tracker *tracker, struct process *process, uint64_t since);

/* The kernel hears of it at the next tracker_publish(). */
int tracker_mark_changed(struct tracker *tracker, struct process *process);
/* Whether the caller wants the process. */
bool tracker_ask_admission(struct tracker *tracker, const struct process *process, struct admission *ret);

/* These are in tracker_review.c. The second returns false, and changes nothing, if the process has gone. */
void tracker_schedule_review(struct tracker *tracker, struct process *process);
bool tracker_read_traits(const struct tracker *tracker, struct process *process);
int tracker_review(struct tracker *tracker, struct process *process, uint64_t now);
/* The kernel has given it this name. */
int tracker_review_name(struct tracker *tracker, struct process *process, const char *name);

bool tracker_kernel_has(const struct tracker *tracker, pid_t pid, uint64_t image);
