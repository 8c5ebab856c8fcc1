#include "profile/snapshot.h"

static int keep_text(struct snapshot *snapshot, const char **text)
{
	return text_pool_keep(&snapshot->texts, *text, true, text);
}

static struct snapshot_process *find_or_add(struct snapshot *snapshot, const struct profile_process *wanted)
{
	struct snapshot_process added = { .pid = wanted->pid, .name = wanted->name };

	ARRAY_FOREACH(process, &snapshot->processes)
		if (process->pid == wanted->pid)
			return process;

	if (keep_text(snapshot, &added.name) < 0 || array_push(&snapshot->processes, added) < 0)
		return NULL;
	return &snapshot->processes.items[snapshot->processes.count - 1];
}

int snapshot_add_thread(struct snapshot *snapshot, const struct profile_process *process,
			const struct snapshot_thread *thread, struct snapshot_thread **ret)
{
	struct snapshot_process *owner = find_or_add(snapshot, process);
	struct snapshot_thread copy = *thread;

	if (!owner || keep_text(snapshot, &copy.name) < 0 || array_push(&owner->threads, copy) < 0)
		return -ENOMEM;

	*ret = &owner->threads.items[owner->threads.count - 1];
	return 0;
}

int snapshot_add_frame(struct snapshot *snapshot, struct snapshot_thread *thread, const struct frame *frame)
{
	struct frame copy = *frame;

	return IN_TURN(keep_text(snapshot, &copy.name), keep_text(snapshot, &copy.module),
		       keep_text(snapshot, &copy.build_id), keep_text(snapshot, &copy.file),
		       array_push(&thread->frames, copy));
}

static int compare_processes(const void *a, const void *b)
{
	return COMPARE(((const struct snapshot_process *)a)->pid, ((const struct snapshot_process *)b)->pid);
}

/* The main thread comes first even when thread ids have wrapped around. */
static int compare_threads(const void *first, const void *second, void *context)
{
	const struct snapshot_thread *a = first, *b = second;
	pid_t pid = *(const pid_t *)context;

	return COMPARE(a->tid == pid ? 0 : a->tid, b->tid == pid ? 0 : b->tid);
}

void snapshot_sort(struct snapshot *snapshot)
{
	array_sort(&snapshot->processes, compare_processes);
	ARRAY_FOREACH(process, &snapshot->processes)
		qsort_r(process->threads.items, process->threads.count, sizeof(*process->threads.items),
			compare_threads, &process->pid);
}

void snapshot_clear(struct snapshot *snapshot)
{
	ARRAY_FOREACH(process, &snapshot->processes) {
		ARRAY_FOREACH(thread, &process->threads)
			array_clear(&thread->frames);
		array_clear(&process->threads);
	}
	array_clear(&snapshot->processes);
	intern_clear(&snapshot->texts);
}
