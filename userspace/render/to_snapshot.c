#include "render/to_snapshot.h"

static int on_stack(void *snapshot, struct namer *namer, struct rendered_stack *stack)
{
	const struct batch *batch = namer->batch;
	const struct batch_process *process = &batch->processes.items[stack->attributes.process];
	const struct thread *thread = &batch->threads.threads.items[stack->attributes.thread];
	const struct snapshot_thread state = {
		.tid = thread->tid,
		.name = thread_name(thread),
		.wait = stack->wait,
		.holds_gil = labels_hold_gil(label_sets_get(&batch->tally.labels, stack->attributes.labels)),
	};
	struct snapshot_thread *added;
	int r = snapshot_add_thread(
		snapshot, &(struct profile_process){ process->pid, .name = process->name }, &state, &added);

	for (size_t i = 0; i < stack->frames.count && r == 0; i++)
		r = snapshot_add_frame(snapshot, added, &namer->frames.items[stack->frames.items[i]]);
	return r;
}

int render_to_snapshot(const struct batch *batch, const struct name_sources *sources,
		       struct snapshot *snapshot)
{
	int r = render_batch(batch, sources, on_stack, snapshot);

	snapshot_sort(snapshot);
	return r;
}
