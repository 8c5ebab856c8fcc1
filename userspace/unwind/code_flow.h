/*
 * Rules for a function that has no unwind data, such as one of OpenBLAS's assembly kernels. Every path
 * is followed from the function's entry, watching what its instructions do to the stack pointer and to the
 * registers that a rule can name. The result counts only if the paths agree, and each return leaves the stack
 * as it was found.
 */
#pragma once

#include "unwind/code_page.h"

enum flow_register {
	FLOW_SP,
	FLOW_FP,
	FLOW_AUX,
	FLOW_LINK,
	FLOW_OTHER,
};

/* Both are measured from the CFA. */
struct flow_state {
	int32_t points_to[FLOW_OTHER];
	int32_t saved_at[FLOW_OTHER]; /* 0 while the caller's value is in the register */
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

/* What a machine's decoder reports. Any other write to a register is a move from FLOW_OTHER. */
void flow_move(struct flow_state *state, enum flow_register to, enum flow_register from, int64_t addend);
void flow_store(struct flow_state *state, enum flow_register value, enum flow_register base, int64_t offset);
void flow_load(struct flow_state *state, enum flow_register value, enum flow_register base, int64_t offset);

/*
 * Paints where the page still has the machine's guess. A `size` of 0 leaves it to the paths how far the
 * function goes. An `unconfirmed` one, which may be no function at all, must be seen to return. Fails only for
 * lack of memory.
 */
int code_flow_paint(struct code_page *page, uint64_t start, uint64_t size, bool unconfirmed);
bool code_flow_has_budget(const struct code_page *page);
