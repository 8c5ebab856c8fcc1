#include "process/backlog.h"

#include <string.h>

#include "base/procfs.h"
#include "tables.h"

/* A stack may need a page of rules for each of its frames. Whatever needs more will never be satisfied. */
#define MAX_ATTEMPTS (2 * MAX_NATIVE_FRAMES)

struct kept_record {
	STAILQ_ENTRY(kept_record) link;
	size_t size;
	_Alignas(8) char bytes[];
};

/* It exists only while it has records. */
struct record_queue {
	LIST_ENTRY(record_queue) link;
	STAILQ_HEAD(, kept_record) records;
	size_t bytes;
	pid_list pids;
	uint64_t awaited; /* the first record is tried again after this many answers */
	unsigned attempts; /* at that record, in which it asked something new */
};

static const struct record *first_of(const struct record_queue *queue)
{
	return (const struct record *)STAILQ_FIRST(&queue->records)->bytes;
}

static void drop_first(struct backlog *backlog, struct record_queue *queue)
{
	struct kept_record *kept = STAILQ_FIRST(&queue->records);

	STAILQ_REMOVE_HEAD(&queue->records, link);
	queue->bytes -= sizeof(*kept) + kept->size;
	backlog->bytes -= sizeof(*kept) + kept->size;
	queue->attempts = 0;
	free(kept);
}

static void drop_queue(struct backlog *backlog, struct record_queue *queue)
{
	while (!STAILQ_EMPTY(&queue->records))
		drop_first(backlog, queue);
	ARRAY_FOREACH(pid, &queue->pids)
		map_remove(&backlog->by_pid, *pid);
	array_clear(&queue->pids);
	LIST_REMOVE(queue, link);
	free(queue);
}

void backlog_clear(struct backlog *backlog)
{
	while (!backlog_is_empty(backlog))
		drop_queue(backlog, LIST_FIRST(&backlog->queues));
	map_clear(&backlog->by_pid);
}

/*
 * Answers come in any order, and some never do until they time out. So a record that has just asked `questions`
 * is tried again after that many answers, whoever they are for, or after one if it waits for another's.
 */
static void await_answers(const struct backlog *backlog, struct record_queue *queue, uint64_t questions)
{
	queue->awaited = backlog->answered + MAX(questions, 1);
	queue->attempts += questions > 0;
}

/* Handles records until one has to wait. None may while the backlog has more than `limit` bytes. */
static int run_queue(struct backlog *backlog, struct record_queue *queue, size_t limit)
{
	int r = 0;

	while (r >= 0 && !STAILQ_EMPTY(&queue->records)) {
		uint64_t asked = backlog->asked;

		backlog->must_not_wait = backlog->bytes > limit || queue->attempts > MAX_ATTEMPTS;
		r = backlog->handler(backlog->context, first_of(queue), STAILQ_FIRST(&queue->records)->size);
		if (r == -EINPROGRESS)
			await_answers(backlog, queue, backlog->asked - asked);
		else
			drop_first(backlog, queue);
	}

	backlog->must_not_wait = false;
	if (STAILQ_EMPTY(&queue->records))
		drop_queue(backlog, queue);
	return r == -EINPROGRESS ? 0 : MIN(r, 0);
}

int backlog_retry(struct backlog *backlog)
{
	struct record_queue *queue, *next;
	int r = 0;

	for (queue = LIST_FIRST(&backlog->queues); queue && r == 0; queue = next) {
		next = LIST_NEXT(queue, link);
		if (backlog->answered >= queue->awaited)
			r = run_queue(backlog, queue, SIZE_MAX);
	}
	return r;
}

static int keep_budget(struct backlog *backlog)
{
	struct record_queue *queue, *largest = LIST_FIRST(&backlog->queues);

	if (backlog->bytes <= MAX_BACKLOG_BYTES)
		return 0;

	LIST_FOREACH(queue, &backlog->queues, link)
		if (queue->bytes > largest->bytes)
			largest = queue;
	return run_queue(backlog, largest, MAX_BACKLOG_BYTES / 4 * 3);
}

static int add_pid(struct backlog *backlog, struct record_queue *queue, pid_t pid)
{
	return array_push(&queue->pids, pid) ?: map_put(&backlog->by_pid, pid, queue);
}

/* Has a process's records wait in `queue`. If they wait in another, all of that one moves over. */
static int join(struct backlog *backlog, struct record_queue *queue, pid_t pid)
{
	struct record_queue *other = map_get(&backlog->by_pid, pid);
	int r = 0;

	if (!other || other == queue)
		return other ? 0 : add_pid(backlog, queue, pid);

	STAILQ_CONCAT(&queue->records, &other->records);
	queue->bytes += other->bytes;
	ARRAY_FOREACH(moved, &other->pids)
		r = r ?: add_pid(backlog, queue, *moved);
	if (r == 0)
		other->pids.count = 0;
	drop_queue(backlog, other);
	return r;
}

/* A child inherits what its parent has at the fork, so a fork is a record of both. */
static pid_t second_pid(const struct record *record)
{
	const struct process_record *fork = (const struct process_record *)record;

	return (pid_t)(record->type == RECORD_FORK ? image_pid(fork->parent_image) : record->pid);
}

static int keep(struct backlog *backlog, struct record_queue *queue, const struct record *record, size_t size)
{
	struct kept_record *kept = malloc(sizeof(*kept) + size);

	if (!kept || join(backlog, queue, (pid_t)record->pid) < 0 ||
	    join(backlog, queue, second_pid(record)) < 0) {
		free(kept);
		drop_queue(backlog, queue);
		return -ENOMEM;
	}

	kept->size = size;
	memcpy(kept->bytes, record, size);
	STAILQ_INSERT_TAIL(&queue->records, kept, link);
	queue->bytes += sizeof(*kept) + size;
	backlog->bytes += sizeof(*kept) + size;
	return keep_budget(backlog);
}

int backlog_submit(struct backlog *backlog, const struct record *record, size_t size)
{
	struct record_queue *queue =
		map_get(&backlog->by_pid, record->pid) ?: map_get(&backlog->by_pid, second_pid(record));
	uint64_t asked = backlog->asked;
	int r;

	if (queue)
		return keep(backlog, queue, record, size);

	r = backlog->handler(backlog->context, record, size);
	if (r != -EINPROGRESS)
		return MIN(r, 0);

	queue = calloc(1, sizeof(*queue));
	if (!queue)
		return -ENOMEM;
	await_answers(backlog, queue, backlog->asked - asked);
	STAILQ_INIT(&queue->records);
	LIST_INSERT_HEAD(&backlog->queues, queue, link);
	return keep(backlog, queue, record, size);
}

uint64_t backlog_oldest(const struct backlog *backlog)
{
	const struct record_queue *queue;
	uint64_t oldest = UINT64_MAX;

	LIST_FOREACH(queue, &backlog->queues, link)
		oldest = MIN(oldest, (uint64_t)first_of(queue)->time);
	return oldest;
}
