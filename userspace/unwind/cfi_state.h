/* One row of DWARF's call frame table, for the registers that rules name, and its reduction to a rule. */
#pragma once

#include "unwind/machine.h"

enum cfi_column {
	COLUMN_RA,
	COLUMN_FP,
	COLUMN_AUX,
	COLUMN_SP,
	COLUMNS,
};

enum cfi_place {
	PLACE_SAME,
	PLACE_UNDEFINED,
	PLACE_AT_CFA, /* in memory at CFA + offset */
	PLACE_AT_REGISTER, /* in memory at register + offset */
	PLACE_IN_REGISTER,
	PLACE_UNKNOWN,
};

struct cfi_value {
	enum cfi_place place;
	uint64_t number; /* of the register */
	int64_t offset;
};

enum cfa_form {
	CFA_UNKNOWN,
	CFA_DIRECT, /* register + offset */
	CFA_INDIRECT, /* *(register + offset) + extra */
	CFA_INDEXED, /* *(register + offset + 8 * the register `index`) + extra */
	CFA_PLT, /* register + offset, and 8 more from `extra` bytes into each stub of 16 */
};

struct cfi_state {
	enum cfa_form form;
	uint64_t number; /* of the register */
	int64_t offset;
	uint64_t extra, index;
	struct cfi_value columns[COLUMNS];
};

/* Each reads a DWARF expression of `size` bytes. Only the shapes that toolchains emit are understood. */
void cfi_state_read_cfa(struct cfi_state *state, struct reader *reader, uint64_t size);
struct cfi_value cfi_value_read(struct reader *reader, uint64_t size);

void cfi_state_paint(const struct cfi_state *state, uint64_t return_column, struct code_page *page,
		     uint64_t start, uint64_t end);
