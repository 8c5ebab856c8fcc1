/* What every thread of some processes is doing at one moment. A zeroed snapshot is empty. */
#pragma once

#include "profile/profile.h"
#include "profile/thread_labels.h"

struct snapshot_thread {
	pid_t tid;
	const char *name;
	enum wait_reason wait; /* WAIT_NONE if it is running */
	bool holds_gil;
	ARRAY(struct frame) frames; /* root first, and no text is NULL */
};

struct snapshot_process {
	pid_t pid;
	const char *name;
	ARRAY(struct snapshot_thread) threads;
};

struct snapshot {
	ARRAY(struct snapshot_process) processes;
	struct intern texts;
};

/* Copies the texts, and adds the process if it is new. The thread has no frames, and moves when another is added. */
int snapshot_add_thread(struct snapshot *snapshot, const struct profile_process *process,
			const struct snapshot_thread *thread, struct snapshot_thread **ret);
int snapshot_add_frame(struct snapshot *snapshot, struct snapshot_thread *thread, const struct frame *frame);

/* Orders processes and threads by id, with each main thread first. */
void snapshot_sort(struct snapshot *snapshot);
/* Suits _cleanup_(). */
void snapshot_clear(struct snapshot *snapshot);
