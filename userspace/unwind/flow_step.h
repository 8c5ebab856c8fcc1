/* What a machine's decoder says of an instruction: where it leads, and what it does to a rule's registers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum flow_register {
	FLOW_SP,
	FLOW_FP,
	FLOW_AUX,
	FLOW_LINK,
	FLOW_OTHER,
};

enum flow_kind {
	FLOW_UNKNOWN, /* not an instruction that is understood */
	FLOW_NEXT,
	FLOW_PADDING,
	FLOW_CALL,
	FLOW_BRANCH,
	FLOW_JUMP,
	FLOW_RETURN,
	FLOW_END, /* a trap, or a jump to a computed address */
};

struct flow_step {
	enum flow_kind kind;
	int64_t distance; /* of a branch or a jump, from the instruction's first byte */
};

enum effect_kind {
	EFFECT_MOVE, /* subject = base + offset. Any other write to a register is a move from FLOW_OTHER. */
	EFFECT_STORE, /* *(base + offset) = subject */
	EFFECT_LOAD, /* subject = *(base + offset) */
};

struct flow_effect {
	enum effect_kind kind;
	enum flow_register subject, base;
	int64_t offset;
};

/* In their order. No instruction has more. */
struct flow_effects {
	size_t count;
	struct flow_effect items[3];
};

static inline void flow_move(struct flow_effects *effects, enum flow_register to, enum flow_register from,
			     int64_t addend)
{
	effects->items[effects->count++] = (struct flow_effect){ EFFECT_MOVE, to, from, addend };
}

static inline void flow_store(struct flow_effects *effects, enum flow_register value, enum flow_register base,
			      int64_t offset)
{
	effects->items[effects->count++] = (struct flow_effect){ EFFECT_STORE, value, base, offset };
}

static inline void flow_load(struct flow_effects *effects, enum flow_register value, enum flow_register base,
			     int64_t offset)
{
	effects->items[effects->count++] = (struct flow_effect){ EFFECT_LOAD, value, base, offset };
}
