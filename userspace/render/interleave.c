/*
 * A run is the Python frames that one call of the evaluation loop executes, and its holder is that call's
 * native frame. From 3.11 an anchor's address names the holder. Before that, and on a frame-pointer stack,
 * which has no addresses, runs and the loop's frames pair up in order.
 *
 * Indexes count from the leaf, so "above" is towards the root. The holder `native_count` is above every
 * frame.
 */
#include "render/interleave.h"

#include "learned_rules.h"

struct merger {
	const struct raw_stack *stack;
	const uint8_t *roles;
	struct merged_stack *out;
	size_t count; /* of native frames */
	size_t evals;
	enum walk_status status; /* of the native stack: complete, truncated or failed */
	bool has_anchors, has_greenlet;
	bool in_greenlet; /* the outermost native frame is its base */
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
			 merger->status == WALK_COMPLETE && (merger->in_greenlet || !merger->has_greenlet);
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

	merger->out->inexact = false;
	merger->evals = 0;
	for (size_t i = 0; i < merger->count; i++) {
		merger->evals += merger->roles[i] == ROLE_EVAL;
		merger->has_greenlet |= merger->roles[i] == ROLE_GREENLET;
	}
	for (size_t i = 0; i < stack->python_count; i++)
		merger->has_anchors |= stack->python[i].anchor != 0;
	runs = count_runs(merger);

	merger->status = stack->attributes.native_status;
	if (merger->in_greenlet)
		merger->status = WALK_COMPLETE;
	else if (by_frame_pointers)
		merger->status = chain_looks_whole(merger, runs) ? WALK_COMPLETE : WALK_FAILED;
	else if (merger->status != WALK_COMPLETE && merger->status != WALK_TRUNCATED)
		merger->status = WALK_FAILED;
	/* A Python that the kernel did not know yet has frames unless the native stack shows that it has none. */
	merger->out->python_failed = stack->attributes.python_status == WALK_FAILED ||
				     (!runs && merger->evals > 1) ||
				     (stack->attributes.python_status == WALK_SKIPPED &&
				      (merger->evals || merger->status == WALK_FAILED));

	if (merger->has_anchors && !by_frame_pointers)
		place_by_address(merger);
	else
		place_in_order(merger, runs);
}

/*
 * A greenlet begins on the stack of whichever first switched to it, and that one's frames are overwritten as
 * soon as it runs again. Returns the frame that started the greenlet's function, or else `count`.
 */
static size_t find_greenlet_base(const struct merger *merger)
{
	const struct raw_stack *stack = merger->stack;
	size_t base;

	if (!merger->has_greenlet || stack->attributes.python_status != WALK_COMPLETE)
		return merger->count;
	if (stack->python_count)
		return find_role(merger, ROLE_GREENLET, merger->holders[stack->python_count - 1],
				 merger->count);

	/* The function is native. The module's other calls are of itself, the C library and the interpreter's work. */
	for (base = 1; (base = find_role(merger, ROLE_GREENLET, base, merger->count)) < merger->count;
	     base++) {
		enum role callee = merger->roles[base - 1];

		if (callee != ROLE_GREENLET && callee != ROLE_RUNTIME && callee != ROLE_WORK)
			break;
	}
	return base;
}

/* How many native frames, from the leaf, do more than start the interpreter or the thread. */
static size_t without_start_up(const struct merger *merger)
{
	size_t outermost = merger->holders[merger->stack->python_count - 1], end = merger->count;

	if (outermost == end)
		return end;
	/* Other libraries switch stacks too, and leave another's calls of the loop above the outermost frame. */
	if (merger->in_greenlet || (merger->stack->attributes.python_status == WALK_COMPLETE &&
				    find_role(merger, ROLE_EVAL, outermost + 1, end) < end))
		return outermost + 1;

	end = find_role(merger, ROLE_MAIN, outermost, end);
	if (end == merger->count && merger->status == WALK_COMPLETE)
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

static void emit_native(struct merger *merger, size_t index)
{
	bool is_gap = merger->stack->native[index] == CODE_GAP;

	merger->out->unwind_failed |= is_gap;
	emit(merger, is_gap ? MERGED_MARKER : MERGED_NATIVE, is_gap ? MARK_UNWIND_FAILED : index);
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
	bool shows_root = view != FRAMES_PYTHON && end == merger->count;

	if (!left && merger->out->python_failed)
		emit(merger, MERGED_MARKER, MARK_PYTHON_FAILED);
	emit_python(merger, merger->count, &left);

	merger->out->unwind_failed = shows_root && merger->status == WALK_FAILED;
	merger->out->truncated = shows_root && merger->status == WALK_TRUNCATED;
	if (shows_root && merger->status != WALK_COMPLETE)
		emit(merger, MERGED_MARKER, merger->out->truncated ? MARK_TRUNCATED : MARK_UNWIND_FAILED);

	for (size_t i = end; i-- > 0;) {
		if (i == collector || (owes_gc && !left && stack->python_count)) {
			emit(merger, MERGED_MARKER, MARK_GC);
			owes_gc = false;
		}
		if (view == FRAMES_FULL || (view == FRAMES_MERGED && is_shown(merger, i, working)))
			emit_native(merger, i);
		emit_python(merger, i, &left);
	}
	if (owes_gc)
		emit(merger, MERGED_MARKER, MARK_GC);
}

void interleave_stacks(const struct raw_stack *stack, const uint8_t *roles, enum frame_view view,
		       struct merged_stack *ret)
{
	struct merger merger = { .stack = stack, .roles = roles, .out = ret, .count = stack->native_count };
	size_t base;

	ret->depth = 0;
	place(&merger);
	base = find_greenlet_base(&merger);
	if (base < merger.count) {
		merger.count = base + 1;
		merger.in_greenlet = true;
		place(&merger);
	}
	ret->inexact &= view != FRAMES_PYTHON;
	emit_all(&merger, view);
}
