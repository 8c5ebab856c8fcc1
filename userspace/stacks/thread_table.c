#include "stacks/thread_table.h"

#include <string.h>

#include "base/clock.h"
#include "base/process_memory.h"
#include "process/proc_scan.h"
#include "python/thread_name.h"

/* The kernel cannot go through all ids in less, so a thread seen again within this is the same thread. */
#define SAME_THREAD_GAP (NS_PER_SECOND / 2)

void thread_table_clear(struct thread_table *table)
{
	ARRAY_FOREACH(thread, &table->threads)
		free(thread->python_name);
	array_clear(&table->threads);
	array_clear(&table->queue);
	intern_clear(&table->latest);
}

static int enqueue(struct thread_table *table, struct thread *thread)
{
	if (thread->python_name || !thread->ident || thread->queued)
		return 0;
	thread->queued = true;
	return array_push(&table->queue, thread - table->threads.items);
}

/* Among the threads that have had one id, of which `index` is the latest. */
static uint32_t thread_at(const struct thread *threads, uint32_t index, uint64_t time)
{
	while (threads[index].previous != index && time <= threads[threads[index].previous].last_seen)
		index = threads[index].previous;
	return index;
}

int thread_table_add(struct thread_table *table, const struct sample_record *sample, uint32_t *ret_index)
{
	const uint64_t key[] = { sample->header.image, sample->tid };
	struct thread *thread;
	uint32_t id = 0, *index;
	int r;

	table->latest.value_size = sizeof(*index);
	r = IN_TURN(array_reserve(&table->threads, table->threads.count + 1),
		    intern_add(&table->latest, key, sizeof(key), &id));
	if (r < 0)
		return r;

	index = intern_value(&table->latest, id);
	if (r > 0 || sample->header.time > table->threads.items[*index].last_seen + SAME_THREAD_GAP) {
		uint32_t previous = r > 0 ? table->threads.count : *index;

		*index = table->threads.count++;
		table->threads.items[*index] =
			(struct thread){ .image = key[0], .tid = (pid_t)sample->tid, .previous = previous };
	}

	*ret_index = thread_at(table->threads.items, *index, sample->header.time);
	thread = &table->threads.items[*ret_index];
	thread->last_seen = MAX(thread->last_seen, (uint64_t)sample->header.time);
	memcpy(thread->kernel_name, sample->name, sizeof(thread->kernel_name) - 1);
	if (!sample->thread_ident)
		return 0;

	/* A thread registers its name just after it starts, and many never do: so ask ever more rarely. */
	thread->ident = sample->thread_ident;
	thread->samples++;
	return thread->samples & (thread->samples - 1) ? 0 : enqueue(table, thread);
}

static void remember_name(void *context, uint64_t ident, const char *name)
{
	struct map *names = context;
	char *copy = map_get(names, ident) ? NULL : strdup(name);

	if (copy && map_put(names, ident, copy) < 0)
		free(copy);
}

/* Takes that process's threads off the queue. */
static void name_threads_of(struct thread_table *table, const struct process *process, uint64_t image)
{
	pid_t reader = process && process->target.has_python ? proc_living_thread(process->pid) : 0;
	_cleanup_(map_clear) struct map names = {};
	size_t kept = 0;
	char *name;

	if (reader > 0) {
		_cleanup_(process_memory_close) struct process_memory memory = {};

		process_memory_open(&memory, reader);
		python_thread_names(&memory.reader, &process->python, process->python_bias, remember_name,
				    &names);
	}

	ARRAY_FOREACH(index, &table->queue) {
		struct thread *thread = &table->threads.items[*index];

		if (thread->image != image) {
			table->queue.items[kept++] = *index;
			continue;
		}

		/* Idents are reused, so a name counts only if this thread has outlived the reading. */
		thread->queued = false;
		name = map_get(&names, thread->ident);
		if (reader > 0 && name && proc_thread_alive(process->pid, thread->tid))
			thread->python_name = strdup(name);
	}
	table->queue.count = kept;

	MAP_FOREACH(name, &names)
		free(name);
}

int thread_table_name(struct thread_table *table, const struct tracker *tracker, bool all)
{
	for (size_t i = 0; all && i < table->threads.count; i++)
		if (enqueue(table, &table->threads.items[i]) < 0)
			return -ENOMEM;

	while (table->queue.count) {
		uint64_t image = table->threads.items[table->queue.items[0]].image;

		name_threads_of(table, map_get(&tracker->by_image, image), image);
	}
	return 0;
}
