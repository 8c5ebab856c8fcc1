/*
 * The unwind rules that the kernel holds: those for pages of code that have been sampled. When any of the
 * three tables is full they are all emptied, and fill again with what is still hot.
 */
#pragma once

#include "base/intern.h"
#include "kernel/programs.h"

/* Start from { .programs = ... }. */
struct rule_store {
	struct programs *programs;
	struct intern pages; /* page number -> struct unwind_page */
	struct intern rules; /* numbered as in the kernel */
	uint32_t rows_used;
};

/* These are as kernel.h describes them. */
int rule_store_add(struct rule_store *store, uint64_t code, const unwind_rows *rows);
bool rule_store_find(const struct rule_store *store, uint64_t code, struct unwind_rule *ret);
void rule_store_sweep(struct rule_store *store, bool (*is_gone)(void *context, uint64_t code), void *context);
void rule_store_clear(struct rule_store *store);
