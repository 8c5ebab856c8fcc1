/*
 * A run is the Python frames that one call of the evaluation loop executes, and its holder is that call's
 * native frame. From 3.11 an anchor's address names the holder. Before that, and on a frame-pointer stack,
 * which has no addresses, runs and the loop's frames pair up in order.
 *
 * Indexes count from the leaf, so "above" is towards the root. The holder `native_count` is above every
 * frame.
 */
#include "render/interleave.h"

struct merger {
	const struct raw_stack *stack;
	const uint8_t *roles;
	struct merged_stack *out;
	size_t count; /* of native frames */
	size_t evals;
	bool has_anchors, has_greenlet;
	uint16_t holders[MAX_PYTHON_FRAMES];
};

/* The first frame with that role from `start` up to `end`, or else `end`. */
static size_t find_role(const struct merger *merger, enum role role, size_t start, size_t end)
{
	while (start < end && merger->roles[start] != role)
		start++;
	return MIN(start, end);
}

/* The index after the last frame of the run that starts at `first`. */
static size_t end_of_run(const struct merger *merger, size_t first)
{
	while (merger->has_anchors && first + 1 < merger->stack->python_count &&
	       !merger->stack->python[first].anchor)
		first++;
	return first + 1;
}

static size_t count_runs(const struct merger *merger)
{
	size_t runs = 0;

	for (size_t i = 0; i < merger->stack->python_count; i = end_of_run(merger, i))
		runs++;
	return runs;
}

/* Returns the end of the run. */
static size_t place_run(struct merger *merger, size_t first, size_t holder)
{
	size_t end = end_of_run(merger, first);

	while (first < end)
		merger->holders[first++] = holder;
	return end;
}

static bool is_placed(const struct merger *merger, size_t frame)
{
	return merger->stack->python[frame].anchor - 1 < merger->count;
}

static void place_by_address(struct merger *merger)
{
	const struct raw_stack *stack = merger->stack;
	size_t lowest = 0, placed = 0;

	for (size_t first = 0; first < stack->python_count;) {
		size_t holder;

		for (placed = MAX(placed, first); placed < stack->python_count && !is_placed(merger, placed);)
			placed++;
		holder = placed < stack->python_count ? stack->python[placed].anchor - 1 : merger->count;

		/* A run without an address has the next call of the loop, if there is one to spare. */
		if (placed >= end_of_run(merger, first)) {
			size_t spare = find_role(merger, ROLE_EVAL, lowest, holder);

			merger->out->inexact |= spare == holder;
			holder = spare;
		}
		/* Frameless code without unwind data, such as the JIT's, swallows its caller's frame. */
		if (holder < merger->count && !role_in_interpreter(merger->roles[holder]))
			holder++;
		first = place_run(merger, first, holder);
		lowest = holder + 1;
	}
}

/*
 * The innermost call of the loop may not have its frame yet, or not any more, and throw() pushes frames that
 * have no call. So whole stacks pair up from the root.
 */
static void place_in_order(struct merger *merger, size_t runs)
{
	bool from_root = merger->stack->attributes.python_status == WALK_COMPLETE &&
			 !merger->out->unwind_failed &&
			 merger->stack->attributes.native_status == WALK_COMPLETE && !merger->has_greenlet;
	size_t holder = find_role(merger, ROLE_EVAL, 0, merger->count), evals = merger->evals;

	for (; from_root && evals > runs; evals--)
		holder = find_role(merger, ROLE_EVAL, holder + 1, merger->count);

	merger->out->inexact = runs > merger->evals || (from_root && merger->evals > runs + 1);
	for (size_t first = 0; first < merger->stack->python_count; runs--) {
		first = place_run(merger, first, holder);
		if (!from_root || runs <= evals)
			holder = find_role(merger, ROLE_EVAL, holder + 1, merger->count);
	}
}

/* bpf_get_stack() does not say why it stopped. */
static bool chain_looks_whole(const struct merger *merger, size_t runs)
{
	size_t tail = merger->count > 2 ? merger->count - 2 : 1;

	return merger->evals >= runs && find_role(merger, ROLE_RUNTIME, tail, merger->count) < merger->count;
}

static void place(struct merger *merger)
{
	const struct raw_stack *stack = merger->stack;
	bool by_frame_pointers = stack->attributes.flags & SAMPLE_FRAME_POINTERS;
	size_t runs;

	for (size_t i = 0; i < merger->count; i++) {
		merger->evals += merger->roles[i] == ROLE_EVAL;
		merger->has_greenlet |= merger->roles[i] == ROLE_GREENLET;
	}
	for (size_t i = 0; i < stack->python_count; i++)
		merger->has_anchors |= stack->python[i].anchor != 0;
	runs = count_runs(merger);

	merger->out->unwind_failed = by_frame_pointers ?
					     !chain_looks_whole(merger, runs) :
					     stack->attributes.native_status != WALK_COMPLETE &&
						     stack->attributes.native_status != WALK_TRUNCATED;
	/* Two calls of the loop and no frame: the sample was taken before the kernel knew of this Python. */
	merger->out->python_failed =
		stack->attributes.python_status == WALK_FAILED || (!runs && merger->evals > 1);

	if (merger->has_anchors && !by_frame_pointers)
		place_by_address(merger);
	else
		place_in_order(merger, runs);
}

/* How many native frames, from the leaf, do more than start the interpreter or the thread. */
static size_t without_start_up(const struct merger *merger)
{
	size_t outermost = merger->holders[merger->stack->python_count - 1], end = merger->count;

	if (outermost == end)
		return end;
	/* A greenlet's stack still has its parent's frames above its own. */
	if (merger->stack->attributes.python_status == WALK_COMPLETE &&
	    find_role(merger, ROLE_EVAL, outermost + 1, end) < end)
		return outermost + 1;

	end = find_role(merger, ROLE_MAIN, outermost, end);
	if (end == merger->count && merger->stack->attributes.native_status == WALK_COMPLETE &&
	    !merger->out->unwind_failed)
		end--;
	while (end > outermost + 1 && merger->roles[end - 1] == ROLE_RUNTIME)
		end--;
	return MAX(end, outermost + 1);
}

/* Below the innermost Python frame, how many native frames hold the work rather than lead to it. */
static size_t count_working(const struct merger *merger)
{
	size_t end = merger->stack->python_count ? merger->holders[0] : merger->count;
	size_t foreign = end;

	while (foreign > 0 && merger->roles[foreign - 1] != ROLE_FOREIGN)
		foreign--;
	return foreign && merger->stack->python_count ? foreign : end;
}

static bool is_shown(const struct merger *merger, size_t index, size_t working)
{
	enum role role = merger->roles[index];

	if (merger->stack->python_count && index >= merger->holders[0] && role_in_interpreter(role))
		return false;
	if (role == ROLE_UNNAMED)
		return index < working;
	return role != ROLE_EVAL && role != ROLE_PLUMBING;
}

static void emit(struct merger *merger, int source, size_t index)
{
	merger->out->frames[merger->out->depth++] = (struct merged_frame){ source, index };
}

/* Emits the Python frames that have this holder. `left` counts those still to come. */
static void emit_python(struct merger *merger, size_t holder, size_t *left)
{
	const struct raw_stack *stack = merger->stack;

	for (; *left && merger->holders[*left - 1] >= holder; --*left) {
		if (*left == stack->python_count && stack->attributes.python_status != WALK_COMPLETE)
			emit(merger, MERGED_MARKER,
			     merger->out->python_failed ? MARK_PYTHON_FAILED : MARK_TRUNCATED);
		emit(merger, MERGED_PYTHON, *left - 1);
	}
}

/* The frame above which [gc] goes, or `count`. With no symbols it goes under the innermost Python frame. */
static size_t find_collector(const struct merger *merger)
{
	size_t index = merger->count;

	while (index > 0 && merger->roles[index - 1] != ROLE_COLLECTOR)
		index--;
	return index ? index - 1 : merger->count;
}

static void emit_all(struct merger *merger, enum frame_view view)
{
	const struct raw_stack *stack = merger->stack;
	size_t end = view == FRAMES_MERGED && stack->python_count ? without_start_up(merger) : merger->count;
	size_t left = stack->python_count, working = count_working(merger),
	       collector = find_collector(merger);
	bool owes_gc = stack->attributes.flags & SAMPLE_COLLECTING && collector == merger->count;

	if (!left && merger->out->python_failed)
		emit(merger, MERGED_MARKER, MARK_PYTHON_FAILED);
	emit_python(merger, merger->count, &left);

	if (view != FRAMES_PYTHON && end == merger->count && merger->out->unwind_failed)
		emit(merger, MERGED_MARKER, MARK_UNWIND_FAILED);
	else if (view != FRAMES_PYTHON && end == merger->count &&
		 stack->attributes.native_status == WALK_TRUNCATED)
		emit(merger, MERGED_MARKER, MARK_TRUNCATED);

	for (size_t i = end; i-- > 0;) {
		if (i == collector || (owes_gc && !left && stack->python_count)) {
			emit(merger, MERGED_MARKER, MARK_GC);
			owes_gc = false;
		}
		if (view == FRAMES_FULL || (view == FRAMES_MERGED && is_shown(merger, i, working)))
			emit(merger, MERGED_NATIVE, i);
		emit_python(merger, i, &left);
	}
	if (owes_gc)
		emit(merger, MERGED_MARKER, MARK_GC);
}

void interleave_stacks(const struct raw_stack *stack, const uint8_t *roles, enum frame_view view,
		       struct merged_stack *ret)
{
	struct merger merger = { .stack = stack, .roles = roles, .out = ret, .count = stack->native_count };

	ret->inexact = false;
	ret->depth = 0;
	place(&merger);
	emit_all(&merger, view);
}
