/* What tracker_records.c does to the table of processes that tracker.c keeps. */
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

bool tracker_kernel_has(const struct tracker *tracker, pid_t pid, uint64_t image);
