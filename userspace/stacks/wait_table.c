#include "stacks/wait_table.h"

#include <string.h>

/* Past this, further waits are shown as lost. It holds some 15,000 threads of ordinary depth. */
#define MAX_BYTES (16 << 20)

struct wait {
	uint64_t counted_until;
	struct sample_view view;
	_Alignas(8) char record[];
};

static void forget(struct wait_table *table, uint32_t tid)
{
	struct wait *wait = map_remove(&table->by_tid, tid);

	if (wait)
		table->bytes -= wait->view.size;
	free(wait);
}

static struct wait *find(const struct wait_table *table, uint32_t tid, uint64_t since)
{
	struct wait *wait = map_get(&table->by_tid, tid);

	return wait && wait->view.sample->header.time == since ? wait : NULL;
}

bool wait_table_has(const struct wait_table *table, const struct sample_record *sample)
{
	return find(table, sample->tid, sample->header.time);
}

int wait_table_begin(struct wait_table *table, const struct sample_view *view)
{
	const struct sample_record *sample = view->sample;
	struct wait *wait;

	forget(table, sample->tid);
	if (table->bytes > MAX_BYTES)
		return 0;

	wait = malloc(sizeof(*wait) + view->size);
	if (!wait || map_put(&table->by_tid, sample->tid, wait) < 0) {
		free(wait);
		return -ENOMEM;
	}

	wait->counted_until = MAX((uint64_t)sample->header.time, table->floor);
	table->bytes += view->size;
	memcpy(wait->record, sample, view->size);
	return sample_view_parse(wait->record, view->size, &wait->view);
}

static int account(struct wait_table *table, const struct record *who, const struct wait *wait, bool runnable,
		   uint64_t from, uint64_t until, uint32_t weight)
{
	if (until <= from || !weight)
		return 0;
	return table->account(table->context, who, wait ? &wait->view : NULL, runnable,
			      (until - from) * weight);
}

int wait_table_end(struct wait_table *table, const struct wait_end_record *record)
{
	const struct wait *wait = find(table, record->tid, record->since);
	uint64_t from = wait ? wait->counted_until : MAX((uint64_t)record->since, table->floor);
	uint64_t end = record->header.time, woken = end;
	int r;

	/* A thread that is woken to try for the GIL does not have it yet. */
	if (wait && record->woken && !(wait->view.sample->flags & SAMPLE_GIL_WAIT))
		woken = MIN(MAX((uint64_t)record->woken, from), end);

	r = IN_TURN(account(table, &record->header, wait, false, from, woken, record->weight),
		    account(table, &record->header, wait, true, woken, end, record->weight));
	if (wait)
		forget(table, record->tid);
	return r;
}

int wait_table_settle(struct wait_table *table, uint64_t now, uint64_t at_least)
{
	struct wait *wait;

	MAP_FOREACH(wait, &table->by_tid) {
		const struct record *header = &wait->view.sample->header;
		int r;

		if (header->time + at_least > now && !(wait->view.sample->flags & SAMPLE_UNWALKED))
			continue;
		if (table->is_behind && table->is_behind(table->context, wait->view.sample))
			continue;
		r = account(table, header, wait, false, wait->counted_until, now, 1);
		wait->counted_until = MAX(wait->counted_until, now);
		if (r < 0)
			return r;
	}
	table->floor = now;
	return 0;
}

int wait_table_each(const struct wait_table *table,
		    int (*callback)(void *context, const struct sample_view *view), void *context)
{
	const struct wait *wait;

	MAP_FOREACH(wait, &table->by_tid) {
		int r = callback(context, &wait->view);

		if (r < 0)
			return r;
	}
	return 0;
}

void wait_table_prune(struct wait_table *table,
		      bool (*lasts)(void *context, const struct sample_record *sample))
{
	const struct wait *wait;

	MAP_FOREACH(wait, &table->by_tid)
		if (!lasts(table->context, wait->view.sample))
			forget(table, wait->view.sample->tid);
}

void wait_table_clear(struct wait_table *table)
{
	const struct wait *wait;

	MAP_FOREACH(wait, &table->by_tid)
		forget(table, wait->view.sample->tid);
	map_clear(&table->by_tid);
}
