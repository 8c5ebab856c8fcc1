/* The stacks of waits that have begun, kept until their lengths are known. See bpf/sources/waits.h. */
#pragma once

#include "base/map.h"
#include "kernel/record_view.h"

/* Set `account` and its context. */
struct wait_table {
	/* Gets a stretch of a wait, spent `runnable` or not. `view` is NULL if the stack was lost. */
	int (*account)(void *context, const struct record *who, const struct sample_view *view, bool runnable,
		       uint64_t nanoseconds);
	/* Optional: whether the wait may have ended in a record that is yet to come. Then it is not settled. */
	bool (*is_behind)(void *context, const struct sample_record *sample);
	void *context;

	struct map by_tid;
	size_t bytes;
	uint64_t floor; /* earlier time is not counted, unless a wait that is in the table still owes it */
};

/* Whether the table has the wait that this sample starts. */
bool wait_table_has(const struct wait_table *table, const struct sample_record *sample);
int wait_table_begin(struct wait_table *table, const struct sample_view *view);
int wait_table_end(struct wait_table *table, const struct wait_end_record *record);

/* Accounts for the time up to `now` of every wait that has lasted `at_least` so long. */
int wait_table_settle(struct wait_table *table, uint64_t now, uint64_t at_least);

/* Calls back with the stack of each wait, until that fails. */
int wait_table_each(const struct wait_table *table,
		    int (*callback)(void *context, const struct sample_view *view), void *context);
/* Drops the waits that have ended without a word. */
void wait_table_prune(struct wait_table *table,
		      bool (*lasts)(void *context, const struct sample_record *sample));
void wait_table_clear(struct wait_table *table);
