/*
 * The threads that a batch's stacks belong to, and their names. A Python name can only be read while its
 * thread lives, which may be briefly, so that is done soon after its first sample. A zeroed table is empty.
 */
#pragma once

#include "base/memory_reader.h"
#include "process/tracker.h"
#include "stacks/past_names.h"

struct thread {
	uint64_t image;
	pid_t tid;
	uint64_t start; /* as in its samples, once known */
	uint64_t ident; /* threading.get_ident(), once known */
	uint32_t previous; /* the index of the thread that had this id before, if any */
	uint32_t samples;
	bool queued, exited;
	char *python_name;
	char kernel_name[TASK_NAME_SIZE];
};

struct thread_table {
	ARRAY(struct thread) threads;
	struct intern latest; /* image and tid -> index */
	ARRAY(uint32_t) queue; /* of threads whose names are to be read */
	struct intern registries; /* image -> struct registry */
	struct past_names past;
};

/* Samples may come in any order, and again. One without `thread_start` is of the latest thread with its id. */
int thread_table_add(struct thread_table *table, const struct sample_record *sample, uint32_t *ret_index);
/* Reads the names of the queued threads, or of `all` that have none. */
int thread_table_name(struct thread_table *table, const struct tracker *tracker, bool all);
/* Reads the names of a process's queued threads from memory that stands still. */
int thread_table_name_from(struct thread_table *table, const struct process *process,
			   struct memory_reader *memory);
/*
 * Call it last, with the table of the next batch. Names are read anew for each batch, since they may change,
 * and this gives a thread that has exited meanwhile the name that it had in an earlier one.
 */
int thread_table_hand_on(struct thread_table *table, struct thread_table *next);
void thread_table_clear(struct thread_table *table);

static inline const char *thread_name(const struct thread *thread)
{
	return thread->python_name ?: thread->kernel_name;
}
