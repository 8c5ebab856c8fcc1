#include "native/code_flow.h"

#include <string.h>

#include "native/demangle.h"
#include "native/elf_symbols.h"
#include "native/machine.h"

#define NOWHERE INT32_MIN
#define MAX_FRAME_SIZE (1 << 20)
#define MAX_FUNCTION_SIZE (UINT64_C(256) << 10)
/* For all of a page's functions together, each of which counts for some more. */
#define MAX_INSTRUCTIONS 200000
#define FUNCTION_COST 256

struct path {
	uint64_t offset; /* in the function */
	struct flow_state state;
};

typedef ARRAY(struct path) paths;

struct flow {
	struct code_page *page;
	int budget;

	uint64_t start;
	struct reader code;
	uint16_t *marks; /* for each instruction that was reached, a trace of where sp points there */
	/* A call may never return, so what follows it waits until no other way leads there. */
	paths branches, continuations;
	struct unwind_rule rules[CODE_PAGE_SIZE];
};

static int32_t locate(const struct flow_state *state, enum flow_register base, int64_t offset)
{
	if (base == FLOW_OTHER || state->points_to[base] == NOWHERE)
		return NOWHERE;

	offset += state->points_to[base];
	return offset <= 0 && offset > -MAX_FRAME_SIZE ? (int32_t)offset : NOWHERE;
}

void flow_move(struct flow_state *state, enum flow_register to, enum flow_register from, int64_t addend)
{
	if (to != FLOW_OTHER)
		state->points_to[to] = locate(state, from, addend);
}

/* A function saves its caller's register before it has any value of its own to store. */
void flow_store(struct flow_state *state, enum flow_register value, enum flow_register base, int64_t offset)
{
	int32_t place = locate(state, base, offset);

	if (value != FLOW_OTHER && value != FLOW_SP && !state->saved_at[value] && place != NOWHERE &&
	    place % UNWIND_SLOT_UNIT == 0 && SLOT(place) >= INT16_MIN)
		state->saved_at[value] = place;
}

void flow_load(struct flow_state *state, enum flow_register value, enum flow_register base, int64_t offset)
{
	if (value != FLOW_OTHER && state->saved_at[value] == locate(state, base, offset))
		state->saved_at[value] = 0;
	flow_move(state, value, FLOW_OTHER, 0);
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

static struct flow_step execute(struct flow *flow, struct path *path)
{
	const struct code_page *page = flow->page;
	struct unwind_rule rule = reduce(&path->state, page->machine);
	uint64_t start = flow->start + path->offset;
	struct flow_step step;

	reader_seek(&flow->code, flow->code.start + path->offset);
	step = page->machine->execute(&flow->code, &path->state);
	path->offset = flow->code.position - flow->code.start;
	for (uint64_t at = MAX(start, page->start); at < MIN(flow->start + path->offset, page->end); at++)
		flow->rules[at - page->start] = rule;
	return flow->code.failed || --flow->budget < 0 ? (struct flow_step){ FLOW_UNKNOWN, 0 } : step;
}

/* Up to code that was seen before. Returns 0, -EILSEQ if the function is not understood, or -ENOMEM. */
static int follow(struct flow *flow, struct path path, bool after_call)
{
	const struct machine *machine = flow->page->machine;

	while (path.offset < flow->code.end - flow->code.start) {
		uint16_t mark = (uint16_t)(path.state.points_to[FLOW_SP] == NOWHERE
						   ? 2
						   : path.state.points_to[FLOW_SP] | 1);
		uint64_t offset = path.offset;
		struct flow_step step;

		if (flow->marks[offset])
			return flow->marks[offset] == mark || after_call ? 0 : -EILSEQ;
		flow->marks[offset] = mark;

		step = execute(flow, &path);
		switch (step.kind) {
		case FLOW_UNKNOWN:
			return -EILSEQ;
		case FLOW_NEXT:
			break;
		case FLOW_CALL:
			if (!machine->calls_push && !path.state.saved_at[FLOW_LINK])
				return -EILSEQ;
			return array_push(&flow->continuations, path);
		case FLOW_BRANCH:
			if (array_push(&flow->branches, (struct path){ offset + step.distance, path.state }) <
			    0)
				return -ENOMEM;
			after_call = false;
			break;
		case FLOW_JUMP:
			path.offset = offset + step.distance;
			after_call = false;
			break;
		case FLOW_RETURN:
			return can_return(&path.state, machine) ? 0 : -EILSEQ;
		case FLOW_END:
			return 0;
		}
	}
	return 0;
}

static int follow_all(struct flow *flow)
{
	int r;

	flow->branches.count = flow->continuations.count = 0;
	r = follow(flow, (struct path){ 0, state_at_entry(flow->page->machine) }, false);
	while (r == 0 && flow->branches.count + flow->continuations.count) {
		paths *next = flow->branches.count ? &flow->branches : &flow->continuations;

		r = follow(flow, next->items[--next->count], next == &flow->continuations);
	}
	return r;
}

static bool is_guessed(const struct code_page *page, uint64_t address)
{
	return memcmp(&page->rules[address - page->start], &page->machine->guess,
		      sizeof(struct unwind_rule)) == 0;
}

/* Compilers move a function's unlikely blocks to "NAME.cold", which nothing calls. */
static bool is_called(const struct elf_image *image, const struct elf_symbol *symbol)
{
	char name[MAX_SYMBOL_SIZE];

	elf_symbol_read_name(image, symbol, name, sizeof(name));
	return !strstr(name, ".cold");
}

/* Assembly often gives a function no size. Its paths then say how far it goes. */
static int paint_function(struct flow *flow, const struct elf_symbol *symbol)
{
	struct code_page *page = flow->page;
	_cleanup_free_ uint16_t *marks = NULL;
	struct extent code;
	int r;

	if (!is_guessed(page, MAX(symbol->address, page->start)) || symbol->size > MAX_FUNCTION_SIZE)
		return 0;

	flow->budget -= FUNCTION_COST;
	if (!elf_image_locate(&page->file->image, symbol->address, &code) ||
	    !is_called(&page->file->image, symbol))
		return 0;

	code.size = MIN(code.size, symbol->size ?: MAX_FUNCTION_SIZE);
	flow->marks = marks = calloc(code.size, sizeof(*marks));
	if (!marks)
		return -ENOMEM;

	flow->start = symbol->address;
	reader_init(&flow->code, page->file->image.fd, code);
	memcpy(flow->rules, page->rules, sizeof(flow->rules));
	r = follow_all(flow);
	for (size_t i = 0; r == 0 && i < CODE_PAGE_SIZE; i++)
		if (is_guessed(page, page->start + i))
			page->rules[i] = flow->rules[i];
	return r == -EILSEQ ? 0 : r;
}

static int paint_table(struct flow *flow, const char *table)
{
	const struct code_page *page = flow->page;
	struct elf_symbol symbol, before = {};
	struct elf_symbols symbols;
	int r = 0;

	if (!elf_symbols_open(&symbols, &page->file->image, table))
		return 0;

	while (r == 0 && flow->budget > 0 && elf_symbols_next(&symbols, &symbol)) {
		if (symbol.type != STT_FUNC || symbol.address >= page->end)
			continue;
		if (symbol.address >= page->start)
			r = paint_function(flow, &symbol);
		else if (symbol.address > before.address)
			before = symbol;
	}
	return r == 0 && before.address ? paint_function(flow, &before) : r;
}

/* Nearly every page has padding between functions, which is not worth a pass over the symbols. */
static bool has_guessed_code(const struct code_page *page)
{
	const char *code = page->code + CODE_PAGE_MARGIN;

	for (size_t i = 0; i < CODE_PAGE_SIZE; i++)
		if (is_guessed(page, page->start + i) && !strchr(page->machine->padding, code[i]))
			return true;
	return false;
}

int code_flow_paint(struct code_page *page)
{
	_cleanup_free_ struct flow *flow = NULL;
	int r;

	if (!page->machine->execute || !has_guessed_code(page))
		return 0;

	flow = calloc(1, sizeof(*flow));
	if (!flow)
		return -ENOMEM;

	flow->page = page;
	flow->budget = MAX_INSTRUCTIONS;
	r = paint_table(flow, ".symtab") ?: paint_table(flow, ".dynsym");
	array_clear(&flow->branches);
	array_clear(&flow->continuations);
	return r;
}
