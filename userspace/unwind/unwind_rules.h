/* Compiles a file's unwind data into rules, one page of code at a time and reading only what that takes. */
#pragma once

#include "base/array.h"
#include "elf/object_file.h"
#include "unwind_rule.h"

/* A rule that holds from `start`, an offset within the page, up to the next row. */
struct unwind_row {
	uint16_t start;
	struct unwind_rule rule;
};

typedef ARRAY(struct unwind_row) unwind_rows;

/*
 * Replaces `rows` with those for the page at `address`, one of the file's and a multiple of CODE_PAGE_SIZE.
 * The first row starts at 0. Code whose data is missing gets unwind_rule_guess(); code whose data is damaged
 * or says more than a rule can gets UNWIND_STOP. Fails only for lack of memory.
 */
int unwind_rules_compile(struct object_file *file, uint64_t address, unwind_rows *rows);

/*
 * For each of the sorted `addresses`, the start of its function by unwind data or by its instructions, or else
 * the address itself. Fails only for lack of memory.
 */
int unwind_rules_find_starts(struct object_file *file, const uint64_t *addresses, size_t count,
			     uint64_t *starts);

/* The rule for code that has no unwind data: the machine's frame pointer convention, if it has one. */
struct unwind_rule unwind_rule_guess(uint16_t machine);

/* The bits of a saved return address that are the address, in a process whose code reaches that high. */
uint64_t unwind_return_mask(uint16_t machine, uint64_t highest_code);
