#include "render/render.h"

#include "render/interleave.h"
#include "render/wait_reason.h"

/* Stands for kernel frames whose addresses are hidden. */
#define MARKER_KERNEL "[kernel]"

static const char *const markers[MERGE_MARKERS] = {
	[MARK_TRUNCATED] = MARKER_TRUNCATED,
	[MARK_UNWIND_FAILED] = "[unwind failed]",
	[MARK_PYTHON_FAILED] = MARKER_PYTHON_FAILED,
	[MARK_GC] = "[gc]",
};

struct renderer {
	struct namer *namer;
	const struct thread_table *threads;
	enum frame_view view;

	/* The stack in hand. */
	struct raw_stack stack;
	const struct place *native[MAX_NATIVE_FRAMES], *kernel[MAX_KERNEL_FRAMES];
	uint8_t roles[MAX_NATIVE_FRAMES], signs[MAX_KERNEL_FRAMES];
	struct merged_stack merged;
	int faults; /* enum name_fault */
	ARRAY(uint32_t) frames;
};

static void renderer_free(struct renderer *renderer)
{
	array_clear(&renderer->frames);
	free(renderer);
}

DEFINE_CLEANUP(struct renderer *, renderer_free)

static void look_up(const struct places *places, const __u64 *addresses, size_t count,
		    const struct place **out, uint8_t *meanings)
{
	for (size_t i = 0; i < count; i++) {
		out[i] = place_of(places, addresses[i]);
		meanings[i] = out[i]->meaning;
	}
}

static int put_place(struct renderer *renderer, const struct place *place)
{
	for (size_t i = 0; i < place->count; i++)
		if (array_push(&renderer->frames, renderer->namer->frames.items[place->first + i]) < 0)
			return -ENOMEM;
	return 0;
}

static int put_marker(struct renderer *renderer, const char *marker)
{
	uint32_t id;

	return namer_marker(renderer->namer, marker, &id) ?: array_push(&renderer->frames, id);
}

static int put_merged(struct renderer *renderer, const struct merged_frame *frame)
{
	uint32_t id;
	int r;

	if (frame->source == MERGED_NATIVE)
		return put_place(renderer, renderer->native[frame->index]);
	if (frame->source == MERGED_MARKER)
		return put_marker(renderer, markers[frame->index]);

	r = namer_python(renderer->namer, &renderer->stack.python[frame->index], &id);
	if (r < 0)
		return r;
	renderer->faults |= r;
	return array_push(&renderer->frames, id);
}

static int put_kernel(struct renderer *renderer)
{
	size_t count = renderer->stack.kernel_count, leaf = 0;
	int r = 0;

	for (size_t i = 0; i < count && renderer->stack.flags & SAMPLE_OFF_CPU; i++)
		if (renderer->signs[i] == SIGN_SCHEDULER)
			leaf = i;

	for (size_t i = count; i-- > leaf && r == 0;) {
		if (renderer->kernel[i]->count)
			r = put_place(renderer, renderer->kernel[i]);
		else if (i + 1 == count || renderer->kernel[i + 1]->count)
			r = put_marker(renderer, MARKER_KERNEL);
	}
	return r;
}

static int put_frames(struct renderer *renderer, enum wait_reason wait)
{
	int r = 0;

	renderer->frames.count = 0;
	renderer->faults = 0;
	for (size_t i = 0; i < renderer->merged.depth && r == 0; i++)
		r = put_merged(renderer, &renderer->merged.frames[i]);
	if (r == 0 && renderer->view != FRAMES_PYTHON)
		r = put_kernel(renderer);
	return r == 0 && wait != WAIT_NONE ? put_marker(renderer, wait_reason_marker(wait)) : r;
}

static enum gil_state gil_state_of(uint16_t flags)
{
	if (flags & SAMPLE_GIL_HELD)
		return GIL_HELD;
	return flags & SAMPLE_GIL_RELEASED ? GIL_RELEASED : GIL_UNKNOWN;
}

/* Returns as profile_add_sample() does. */
static int render_stack(struct renderer *renderer, uint64_t nanoseconds)
{
	const struct raw_stack *stack = &renderer->stack;
	const struct thread *thread =
		renderer->threads ? &renderer->threads->threads.items[stack->thread] : NULL;
	struct namer *namer = renderer->namer;
	enum wait_reason wait;

	look_up(&namer->native, stack->native, stack->native_count, renderer->native, renderer->roles);
	look_up(&namer->kernel, stack->kernel, stack->kernel_count, renderer->kernel, renderer->signs);
	interleave_stacks(stack, renderer->roles, renderer->view, &renderer->merged);
	wait = wait_reason_of(stack, renderer->signs, renderer->roles);

	const struct label labels[] = {
		{ LABEL_TID, .number = thread ? thread->tid : 0 },
		{ LABEL_THREAD, .value = thread ? thread_name(thread) : NULL },
		{ LABEL_WAIT, .value = wait_reason_name(wait) },
		{ LABEL_GIL, .value = gil_state_name(gil_state_of(stack->flags)) },
	};

	return IN_TURN(put_frames(renderer, wait),
		       profile_add_sample(namer->profile, &(struct sample){
								  .process = stack->process,
								  .labels = LABELS_OF(labels),
								  .frames = renderer->frames.items,
								  .depth = renderer->frames.count,
								  .value = nanoseconds,
							  }));
}

int render_tally(const struct tally *tally, struct namer *namer, const struct thread_table *threads,
		 enum frame_view view, struct profiler_counters *counters)
{
	_cleanup_(renderer_freep) struct renderer *renderer = calloc(1, sizeof(*renderer));
	int r = renderer ? namer_prepare(namer, tally) : -ENOMEM;

	if (r < 0)
		return r;
	renderer->namer = namer;
	renderer->threads = threads;
	renderer->view = view;

	for (uint32_t i = 0; i < tally_count(tally); i++) {
		struct weight weight = tally_get(tally, i, &renderer->stack);

		r = IN_TURN(profile_charge(namer->profile, renderer->stack.process),
			    render_stack(renderer, weight.nanoseconds));
		if (r < 0)
			return r;

		counters->stacks_dropped += weight.samples * r;
		counters->native_unwind_failed += weight.samples * renderer->merged.unwind_failed;
		counters->native_truncated +=
			weight.samples * (renderer->stack.native_status == WALK_TRUNCATED);
		counters->python_walk_failed += weight.samples * renderer->merged.python_failed;
		counters->python_truncated +=
			weight.samples * (renderer->stack.python_status == WALK_TRUNCATED);
		counters->python_unreadable += weight.samples * !!(renderer->faults & NAME_UNREADABLE);
		counters->python_lines_missing += weight.samples * !!(renderer->faults & NAME_WITHOUT_LINE);
		counters->merges_inexact += weight.samples * renderer->merged.inexact;
	}
	return profile_charge(namer->profile, PROFILE_NOBODY);
}
