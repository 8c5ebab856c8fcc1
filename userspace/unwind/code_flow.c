#include "unwind/code_flow.h"

#include "unwind/machine.h"

#define NOWHERE INT32_MIN
#define MAX_FRAME_SIZE (1 << 20)
#define MAX_FUNCTION_SIZE (UINT64_C(256) << 10)
/* For all of a page's functions together, each of which counts for some more. */
#define MAX_INSTRUCTIONS 200000
#define FUNCTION_COST 256
#define FUNCTION_ALIGNMENT 16
#define STACK_ALIGNMENT 16

/* Both are measured from the CFA. */
struct flow_state {
	int32_t points_to[FLOW_OTHER];
	int32_t saved_at[FLOW_OTHER]; /* 0 while the caller's value is in the register */
};

struct path {
	uint64_t offset; /* from where the flow started */
	uint64_t function;
	struct flow_state state;
};

typedef ARRAY(struct path) paths;

struct flow {
	struct code_page *page;
	uint64_t start;
	bool sized, unconfirmed, returns;
	struct reader code;
	/* A call may never return, so what follows it waits until no other way leads there. */
	paths branches, continuations;

	/* As in the page, which gets them if all goes well. */
	struct unwind_rule rules[CODE_PAGE_SIZE];
	uint64_t functions[CODE_PAGE_SIZE];

	uint16_t marks[]; /* for each instruction that was reached, from mark_of() */
};

static void flow_free(struct flow *flow)
{
	array_clear(&flow->branches);
	array_clear(&flow->continuations);
	free(flow);
}
DEFINE_CLEANUP(struct flow *, flow_free)

bool code_flow_has_budget(const struct code_page *page)
{
	return page->flow_spent < MAX_INSTRUCTIONS;
}

static int32_t locate(const struct flow_state *state, enum flow_register base, int64_t offset)
{
	if (base == FLOW_OTHER || state->points_to[base] == NOWHERE)
		return NOWHERE;

	offset += state->points_to[base];
	return offset <= 0 && offset > -MAX_FRAME_SIZE ? (int32_t)offset : NOWHERE;
}

static void apply(struct flow_state *state, const struct flow_effect *effect)
{
	enum flow_register subject = effect->subject;
	int32_t place = locate(state, effect->base, effect->offset);

	if (subject == FLOW_OTHER)
		return;

	switch (effect->kind) {
	case EFFECT_MOVE:
		state->points_to[subject] = place;
		break;
	case EFFECT_STORE:
		/* A function saves its caller's register before it has any value of its own to store. */
		if (subject != FLOW_SP && !state->saved_at[subject] && place != NOWHERE &&
		    place % UNWIND_SLOT_UNIT == 0 && SLOT(place) >= INT16_MIN)
			state->saved_at[subject] = place;
		break;
	case EFFECT_LOAD:
		if (state->saved_at[subject] == place)
			state->saved_at[subject] = 0;
		state->points_to[subject] = NOWHERE;
		break;
	}
}

static struct flow_state state_at_entry(const struct machine *machine)
{
	return (struct flow_state){ .points_to = { -machine->at_entry.cfa_offset, NOWHERE, NOWHERE,
						   NOWHERE } };
}

static struct unwind_rule reduce(const struct flow_state *state, const struct machine *machine)
{
	static const uint8_t bases[] = {
		[FLOW_SP] = UNWIND_SP, [FLOW_FP] = UNWIND_FP, [FLOW_AUX] = UNWIND_AUX
	};

	for (size_t i = 0; i < ARRAY_SIZE(bases); i++)
		if (state->points_to[i] != NOWHERE)
			return (struct unwind_rule){
				.base = bases[i],
				.flags = UNWIND_GUESS,
				.cfa_offset = -state->points_to[i],
				.ra = (__s16)(machine->at_entry.ra ?: SLOT(state->saved_at[FLOW_LINK])),
				.fp = (__s16)SLOT(state->saved_at[FLOW_FP]),
				.aux = (__s16)SLOT(state->saved_at[FLOW_AUX]),
			};
	return (struct unwind_rule){};
}

static bool can_return(const struct flow_state *state, const struct machine *machine)
{
	return state->points_to[FLOW_SP] == -machine->at_entry.cfa_offset && !state->saved_at[FLOW_LINK];
}

/* Never 0, and enough to tell whether two paths agree about sp. */
static uint16_t mark_of(const struct flow_state *state)
{
	return state->points_to[FLOW_SP] == NOWHERE ? 2 : (uint16_t)state->points_to[FLOW_SP] | 1;
}

/* Leaves the path at the next instruction. */
static struct flow_step execute(struct flow *flow, struct path *path)
{
	struct code_page *page = flow->page;
	struct unwind_rule rule = reduce(&path->state, page->machine);
	uint64_t start = flow->start + path->offset;
	struct flow_effects effects = {};
	struct flow_step step;

	reader_seek(&flow->code, flow->code.start + path->offset);
	step = page->machine->execute(&flow->code, &effects);
	for (size_t i = 0; i < effects.count; i++)
		apply(&path->state, &effects.items[i]);
	path->offset = flow->code.position - flow->code.start;
	for (uint64_t at = MAX(start, page->start); at < MIN(flow->start + path->offset, page->end); at++) {
		flow->rules[at - page->start] = rule;
		flow->functions[at - page->start] = path->function;
	}

	page->flow_spent++;
	if (flow->code.failed || !code_flow_has_budget(page))
		step.kind = FLOW_UNKNOWN;
	return step;
}

/* The ABI aligns the stack for a call, though a compiler that knows the callee need not. */
static bool can_call(const struct flow *flow, const struct flow_state *state)
{
	if (!flow->page->machine->calls_push)
		return state->saved_at[FLOW_LINK];
	return !flow->unconfirmed || state->points_to[FLOW_SP] % STACK_ALIGNMENT == 0;
}

static bool is_tail_call(const struct flow *flow, const struct path *jumped)
{
	return !flow->sized && (flow->start + jumped->offset) % FUNCTION_ALIGNMENT == 0 &&
	       can_return(&jumped->state, flow->page->machine);
}

/* Up to code that was seen before. Returns 0, -EILSEQ if the function is not understood, or -ENOMEM. */
static int follow(struct flow *flow, struct path path, bool after_call)
{
	const struct machine *machine = flow->page->machine;
	uint64_t call_end = after_call ? path.offset : UINT64_MAX;

	while (path.offset < flow->code.end - flow->code.start) {
		uint64_t offset = path.offset;
		struct flow_step step;
		struct path taken;

		if (flow->marks[offset])
			return flow->marks[offset] == mark_of(&path.state) || after_call ? 0 : -EILSEQ;
		flow->marks[offset] = mark_of(&path.state);

		step = execute(flow, &path);
		taken = (struct path){ offset + step.distance, path.function, path.state };
		after_call &= step.kind == FLOW_NEXT || step.kind == FLOW_PADDING;
		switch (step.kind) {
		case FLOW_UNKNOWN:
			return -EILSEQ;
		case FLOW_NEXT:
			break;
		case FLOW_PADDING:
			/* The call does not return, and the next function follows. */
			if (offset == call_end && !flow->sized)
				return 0;
			break;
		case FLOW_CALL:
			return can_call(flow, &path.state) ? array_push(&flow->continuations, path) : -EILSEQ;
		case FLOW_BRANCH:
			if (array_push(&flow->branches, taken) < 0)
				return -ENOMEM;
			break;
		case FLOW_JUMP:
			path = taken;
			if (is_tail_call(flow, &path))
				path.function = flow->start + path.offset;
			break;
		case FLOW_RETURN:
			flow->returns = true;
			return can_return(&path.state, machine) ? 0 : -EILSEQ;
		case FLOW_END:
			return 0;
		}
	}
	return 0;
}

static int follow_all(struct flow *flow)
{
	int r = follow(flow, (struct path){ 0, flow->start, state_at_entry(flow->page->machine) }, false);

	while (r == 0 && flow->branches.count + flow->continuations.count) {
		paths *next = flow->branches.count ? &flow->branches : &flow->continuations;

		r = follow(flow, next->items[--next->count], next == &flow->continuations);
	}
	return r;
}

int code_flow_paint(struct code_page *page, uint64_t start, uint64_t size, bool unconfirmed)
{
	_cleanup_(flow_freep) struct flow *flow = NULL;
	struct extent code;
	int r;

	page->flow_spent += FUNCTION_COST;
	if (!code_flow_has_budget(page) || size > MAX_FUNCTION_SIZE ||
	    !elf_image_locate(&page->file->image, start, &code))
		return 0;

	code.size = MIN(code.size, size ?: MAX_FUNCTION_SIZE);
	flow = calloc(1, sizeof(*flow) + code.size * sizeof(*flow->marks));
	if (!flow)
		return -ENOMEM;

	flow->page = page;
	flow->start = start;
	flow->sized = size;
	flow->unconfirmed = unconfirmed;
	reader_init(&flow->code, page->file->image.fd, code);
	r = follow_all(flow);
	if (r < 0 || (unconfirmed && !flow->returns))
		return r == -ENOMEM ? r : 0;

	for (size_t i = 0; i < CODE_PAGE_SIZE; i++) {
		if (flow->functions[i] && code_page_is_guessed(page, page->start + i)) {
			page->rules[i] = flow->rules[i];
			page->functions[i] = flow->functions[i];
		}
	}
	return 0;
}
