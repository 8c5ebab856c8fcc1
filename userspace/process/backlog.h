/*
 * Lets a record wait for the helper while the sampling thread goes on. A handler that needs an answer asks for
 * it and returns -EINPROGRESS, having changed nothing that it cannot do again. The record is then kept, with
 * every later one of that process and of its new children, and is handled afresh when the answers are in.
 * Other processes' records are handled at once.
 */
#pragma once

#include <sys/queue.h>

#include "base/map.h"
#include "kernel/record_view.h"

/* Beyond this, the process with most records waiting does without its answers. */
#define MAX_BACKLOG_BYTES (16 << 20)

/* Set the first two members. A handler must not submit records. */
struct backlog {
	record_handler handler;
	void *context;

	/* Whoever asks a question that a record may wait for counts it here, and later its answer. */
	uint64_t asked, answered;

	struct map by_pid;
	LIST_HEAD(, record_queue) queues;
	size_t bytes;
	bool must_not_wait;
};

int backlog_submit(struct backlog *backlog, const struct record *record, size_t size);
/* Handles the records whose answers have come. */
int backlog_retry(struct backlog *backlog);
void backlog_clear(struct backlog *backlog);

/* What a handler's question results in, for now: -EINPROGRESS, or -ETIMEDOUT if the record cannot wait. */
static inline int backlog_no_answer(const struct backlog *backlog)
{
	return backlog->must_not_wait ? -ETIMEDOUT : -EINPROGRESS;
}

static inline bool backlog_is_empty(const struct backlog *backlog)
{
	return LIST_EMPTY(&backlog->queues);
}

static inline bool backlog_has(const struct backlog *backlog, pid_t pid)
{
	return map_get(&backlog->by_pid, pid);
}

/* The time of the oldest record that is being waited on, or UINT64_MAX. */
uint64_t backlog_oldest(const struct backlog *backlog);
