#include "render/thrown_frames.h"

#include <string.h>

#include "frame_offset.h"
#include "render/role.h"

/* Each call puts one frame on the stack, and throws into what that frame awaits. */
#define THROW_FUNCTION "_gen_throw"

/* Indexes of frames, from the leaf. */
struct range {
	size_t first, end;
};

static bool is_throw(const struct namer *namer, uint64_t code)
{
	const struct place *place = place_of(&namer->native, code);
	const char *name = place->count ? namer->frames.items[place->first].name : NULL;

	return role_in_interpreter(place->meaning) && name && strcmp(name, THROW_FUNCTION) == 0;
}

/* Frames that are left over share the innermost call, into which the compiler has inlined theirs. */
static bool place_by_name(struct raw_stack *stack, const struct namer *namer, struct range thrown,
			  struct range between)
{
	size_t left = thrown.end;

	for (size_t i = between.end; i > between.first && left > thrown.first; i--)
		if (is_throw(namer, stack->native[i - 1]))
			stack->python[--left].anchor = i;
	return left < thrown.end;
}

/*
 * Without symbols, the calls are taken to begin the last stretch of the interpreter's own frames. Returns how
 * many stretches there were to choose from.
 */
static size_t place_by_role(struct raw_stack *stack, const struct namer *namer, struct range thrown,
			    struct range between)
{
	size_t stretches = 0;
	bool was_inside = false;

	for (size_t i = between.first; i < between.end; i++) {
		bool inside = role_in_interpreter(place_of(&namer->native, stack->native[i])->meaning);

		stretches += inside && !was_inside;
		was_inside = inside;
		if (inside && stretches == 1)
			stack->python[thrown.end - 1].anchor = i + 1;
	}
	return stretches;
}

/*
 * `inner` and `outer` are the anchors of the runs on either side. `inner` is 0 at the leaf. Returns whether the
 * place is certain.
 */
static bool place(struct raw_stack *stack, const struct namer *namer, struct range thrown, uint32_t inner,
		  uint32_t outer)
{
	if (inner < outer && outer <= stack->native_count) {
		const struct range between = { inner, outer - 1 };
		size_t stretches;

		if (place_by_name(stack, namer, thrown, between))
			return true;
		stretches = place_by_role(stack, namer, thrown, between);
		if (stretches)
			return stretches == 1;
	}
	/* They are nearer to the run that was thrown into than to the one that threw. */
	if (thrown.first)
		stack->python[thrown.end - 1].anchor = TAKE(stack->python[thrown.first - 1].anchor, 0);
	return false;
}

bool thrown_frames_place(struct raw_stack *stack, const struct namer *namer)
{
	struct range thrown = {};
	uint32_t inner = 0;
	bool exact = true;

	for (size_t i = 0; i < stack->python_count; i++) {
		uint32_t anchor = stack->python[i].anchor;

		if (!anchor) {
			thrown.end += i == thrown.end && stack->python[i].offset & OFFSET_THROWN;
			continue;
		}
		if (thrown.end > thrown.first)
			exact &= place(stack, namer, thrown, inner, anchor);
		thrown = (struct range){ i + 1, i + 1 };
		inner = anchor;
	}
	return exact;
}
