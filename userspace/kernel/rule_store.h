/*
 * The unwind rules that the kernel holds: those for pages of code that have been sampled. When any of the
 * three tables is full they are all emptied, and fill again with what is still hot.
 */
#pragma once

#include "base/intern.h"
#include "kernel/programs.h"
#include "unwind/unwind_rules.h"

/* Start from { .programs = ... }. */
struct rule_store {
	struct programs *programs;
	struct intern pages; /* page number -> struct unwind_page */
	struct intern rules; /* numbered as in the kernel */
	uint32_t rows_used;
};

/* The rule for a code address in `file`, whose page is compiled and given to the kernel if that is new. */
int rule_store_find(struct rule_store *store, struct object_file *file, uint64_t code,
		    struct unwind_rule *ret);
/* Empties the tables if most of their pages are of code that `is_gone`. */
void rule_store_sweep(struct rule_store *store, bool (*is_gone)(void *context, uint64_t code), void *context);
void rule_store_clear(struct rule_store *store);
