/*
 * Compiled code has the same frame at an instruction however it got there, so one path to a return is as good
 * as another, and no branch needs deciding. Two things break that, and are looked for: a loop that moves the
 * stack pointer, and a call that never returns, after which the path strays into the next function.
 */
#include "unwind/return_path.h"

#include "base/intern.h"

#define MAX_STEPS 50000
#define MAX_STORES 1024
/* Searching so many of them costs about as much as one instruction. */
#define STORES_PER_STEP 32
#define MAX_BRANCHES 4096
#define MAX_LOADS 2
#define MAX_OFFSET (1 << 24)
#define MAX_INSTRUCTION_SIZE 16
/* A loop that probes the stack is no longer than this. */
#define SHORT_LOOP 128

/* A register as it is at the start, plus the first offset. Each load reads there, and adds the next. */
struct value {
	int32_t base; /* FLOW_OTHER if it is not known */
	int32_t loads;
	int32_t offsets[MAX_LOADS + 1];
};

static const struct value unknown = { .base = FLOW_OTHER };

struct path {
	uint64_t address;
	struct value registers[FLOW_OTHER];
	struct value highest_call; /* the highest sp at which it has made one */
	size_t store_count;
};

struct search {
	const struct machine *machine;
	struct memory_reader *memory;
	struct return_path *out;

	uint64_t page;
	char bytes[CODE_PAGE_SIZE + MAX_INSTRUCTION_SIZE];
	struct reader code;

	ARRAY(struct path) branches;
	struct intern seen; /* an instruction's address -> sp there */
	bool sp_varies;
	/* The search is depth first, so the stores of a waiting branch are the first of these. */
	struct {
		struct value place, value;
	} stores[MAX_STORES];
};

static void search_free(struct search *search)
{
	array_clear(&search->branches);
	intern_clear(&search->seen);
	free(search);
}
DEFINE_CLEANUP(struct search *, search_free)

static bool is_same(struct value a, struct value b)
{
	return a.base != FLOW_OTHER && memcmp(&a, &b, sizeof(a)) == 0;
}

static struct value add(struct value value, int64_t addend)
{
	addend += value.offsets[value.loads];
	if (value.base == FLOW_OTHER || addend > MAX_OFFSET || addend < -MAX_OFFSET)
		return unknown;
	value.offsets[value.loads] = (int32_t)addend;
	return value;
}

/* False unless the two differ by a constant. */
static bool subtract(struct value a, struct value b, int32_t *ret)
{
	*ret = a.offsets[a.loads] - b.offsets[b.loads];
	return is_same(a, add(b, *ret));
}

static struct value value_of(const struct path *path, enum flow_register name)
{
	return name == FLOW_OTHER ? unknown : path->registers[name];
}

static struct value load(const struct search *search, const struct path *path, struct value place)
{
	if (place.base == FLOW_OTHER || place.loads == MAX_LOADS)
		return unknown;
	search->out->cost += path->store_count / STORES_PER_STEP;
	for (size_t i = path->store_count; i-- > 0;)
		if (is_same(search->stores[i].place, place))
			return search->stores[i].value;
	place.loads++;
	return place;
}

static bool store(struct search *search, struct path *path, struct value place, struct value value)
{
	if (place.base == FLOW_OTHER ||
	    memcmp(&value, (struct value[]){ load(search, path, place) }, sizeof(value)) == 0)
		return true;
	if (path->store_count == MAX_STORES)
		return false;

	search->stores[path->store_count].place = place;
	search->stores[path->store_count++].value = value;
	return true;
}

static bool apply(struct search *search, struct path *path, const struct flow_effect *effect)
{
	struct value operand = add(value_of(path, effect->base), effect->offset);

	if (effect->kind == EFFECT_STORE)
		return store(search, path, operand, value_of(path, effect->subject));
	if (effect->subject != FLOW_OTHER)
		path->registers[effect->subject] =
			effect->kind == EFFECT_LOAD ? load(search, path, operand) : operand;
	return true;
}

static struct flow_step decode(struct search *search, uint64_t address, struct flow_effects *effects,
			       uint64_t *ret_next)
{
	uint64_t page = address - address % CODE_PAGE_SIZE;
	struct flow_step step;

	if (page != search->page || search->code.failed) {
		size_t size =
			memory_read(search->memory, page, search->bytes, CODE_PAGE_SIZE) ? CODE_PAGE_SIZE : 0;

		if (size &&
		    memory_read(search->memory, page + size, search->bytes + size, MAX_INSTRUCTION_SIZE))
			size += MAX_INSTRUCTION_SIZE;
		reader_init_memory(&search->code, search->bytes, size);
		search->page = page;
		search->out->cost += CODE_PAGE_SIZE / MAX_INSTRUCTION_SIZE;
	}

	search->out->cost++;
	effects->count = 0;
	reader_seek(&search->code, address - page);
	step = search->machine->execute(&search->code, effects);
	*ret_next = page + search->code.position;
	search->out->lowest = MIN(search->out->lowest, address);
	search->out->highest = MAX(search->out->highest, *ret_next);
	return search->code.failed ? (struct flow_step){ .kind = FLOW_UNKNOWN } : step;
}

/* Whether the value comes from a slot of the frame. */
static bool find_slot(struct value value, struct value cfa, __s16 *ret)
{
	int32_t offset;

	if (!value.loads || value.offsets[value.loads])
		return false;
	value.loads--;
	if (!subtract(value, cfa, &offset) || offset >= 0 || offset % UNWIND_SLOT_UNIT ||
	    SLOT(offset) < INT16_MIN)
		return false;
	*ret = (__s16)SLOT(offset);
	return true;
}

/* Of a path that stands at a return. */
static struct unwind_rule reduce(const struct search *search, const struct path *path)
{
	static const uint8_t bases[] = {
		[FLOW_SP] = UNWIND_SP, [FLOW_FP] = UNWIND_FP, [FLOW_AUX] = UNWIND_AUX
	};
	const struct machine *machine = search->machine;
	struct value sp = path->registers[FLOW_SP], fp = path->registers[FLOW_FP];
	struct value cfa = add(sp, machine->at_entry.cfa_offset);
	struct value ra = machine->calls_push ? load(search, path, sp) : path->registers[FLOW_LINK];
	struct unwind_rule rule = { .flags = UNWIND_GUESS, .cfa_offset = cfa.offsets[0] };
	int32_t rise;

	if (cfa.base > FLOW_AUX || cfa.loads > 1 || cfa.offsets[1] != (__s16)cfa.offsets[1] ||
	    (cfa.base == FLOW_SP && search->sp_varies))
		return (struct unwind_rule){};
	/* A function that calls has a frame. This is the return of one that the path ran into. */
	if (subtract(path->highest_call, sp, &rise) && rise >= 0)
		return (struct unwind_rule){};
	if (!find_slot(ra, cfa, &rule.ra) && !is_same(ra, (struct value){ .base = FLOW_LINK }))
		return (struct unwind_rule){};
	/* Some conventions preserve no register, and then the caller has no use for it either. */
	if (!find_slot(fp, cfa, &rule.fp) && fp.loads == 1 && !fp.offsets[1] && fp.base != cfa.base &&
	    fp.base != FLOW_AUX)
		return (struct unwind_rule){};
	find_slot(path->registers[FLOW_AUX], cfa, &rule.aux);

	rule.base = bases[cfa.base];
	rule.flags |= cfa.loads ? UNWIND_INDIRECT : 0;
	rule.extra = (__s16)cfa.offsets[1];
	return rule;
}

static void note_call(struct path *path)
{
	int32_t rise;

	if (path->highest_call.base == FLOW_OTHER ||
	    (subtract(path->registers[FLOW_SP], path->highest_call, &rise) && rise > 0))
		path->highest_call = path->registers[FLOW_SP];
	path->registers[FLOW_LINK] = unknown;
}

/* Returns 1 if no path has been at this instruction before. */
static int visit(struct search *search, const struct path *path)
{
	uint32_t id;
	int32_t rise;
	int r = intern_add(&search->seen, &path->address, sizeof(path->address), &id);

	if (r > 0)
		*(struct value *)intern_value(&search->seen, id) = path->registers[FLOW_SP];
	else if (r == 0 &&
		 subtract(path->registers[FLOW_SP], *(struct value *)intern_value(&search->seen, id), &rise))
		search->sp_varies |= rise != 0;
	return r;
}

static int follow(struct search *search, struct path path)
{
	int r = 0;

	while (search->out->cost < MAX_STEPS && (r = visit(search, &path)) > 0) {
		uint64_t address = path.address;
		struct flow_effects effects;
		struct flow_step step = decode(search, address, &effects, &path.address);
		struct path other;

		for (size_t i = 0; i < effects.count; i++)
			if (!apply(search, &path, &effects.items[i]))
				return 0;

		switch (step.kind) {
		case FLOW_NEXT:
		case FLOW_PADDING:
			break;
		case FLOW_CALL:
			note_call(&path);
			break;
		case FLOW_JUMP:
			path.address = address + step.distance;
			break;
		case FLOW_BRANCH:
			/* A short loop is gone round first, to see whether it moves sp. */
			other = path;
			(step.distance <= 0 && step.distance > -SHORT_LOOP ? &path : &other)->address =
				address + step.distance;
			if (search->branches.count < MAX_BRANCHES && array_push(&search->branches, other) < 0)
				return -ENOMEM;
			break;
		case FLOW_RETURN:
			search->out->rule = reduce(search, &path);
			search->out->end = path.address;
			return 0;
		case FLOW_UNKNOWN:
		case FLOW_END:
			return 0;
		}
	}
	return MIN(r, 0);
}

static bool changes_rule(const struct flow_effect *effect, const struct unwind_rule *rule)
{
	if (effect->kind == EFFECT_STORE && rule->flags & UNWIND_INDIRECT)
		return true;

	switch (effect->subject) {
	case FLOW_SP:
		return true;
	case FLOW_FP:
		return !rule->fp || rule->base == UNWIND_FP;
	case FLOW_AUX:
		return !rule->aux || rule->base == UNWIND_AUX;
	case FLOW_LINK:
		return !rule->ra;
	default:
		return false;
	}
}

static void list_alike(struct search *search, uint64_t address)
{
	struct return_path *out = search->out;

	while (out->alike_count < MAX_ALIKE) {
		struct flow_effects effects;
		enum flow_kind kind;

		out->alike[out->alike_count++] = address;
		kind = decode(search, address, &effects, &address).kind;
		if (kind != FLOW_NEXT && kind != FLOW_PADDING && kind != FLOW_BRANCH)
			return;
		for (size_t i = 0; i < effects.count; i++)
			if (changes_rule(&effects.items[i], &out->rule))
				return;
	}
}

int return_path_follow(const struct machine *machine, struct memory_reader *memory, uint64_t address,
		       bool after_call, struct return_path *out)
{
	_cleanup_(search_freep) struct search *search = calloc(1, sizeof(*search));
	struct path start = { .address = address, .highest_call = unknown };
	int r;

	if (!search)
		return -ENOMEM;

	search->machine = machine;
	search->memory = memory;
	search->out = out;
	search->code.failed = true;
	search->seen.value_size = sizeof(struct value);
	out->rule = (struct unwind_rule){};
	out->cost = out->alike_count = 0;
	out->end = out->lowest = out->highest = address;

	for (int name = 0; name < FLOW_OTHER; name++)
		start.registers[name].base = name;
	if (after_call)
		note_call(&start);

	r = follow(search, start);
	while (r == 0 && out->rule.base == UNWIND_STOP && search->branches.count)
		r = follow(search, search->branches.items[--search->branches.count]);
	if (r == 0)
		list_alike(search, address);
	return r;
}
