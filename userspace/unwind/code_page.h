/*
 * The rules for one page of code while they are being worked out: one for each byte. Every source of rules
 * paints the ranges that it knows, the least trusted first.
 */
#pragma once

#include "elf/object_cache.h"
#include "unwind_rule.h"

/* How much of the code on either side is at hand. */
#define CODE_PAGE_MARGIN 16

struct code_page {
	struct object_file *file;
	const struct machine *machine;
	uint64_t start, end;
	char code[CODE_PAGE_MARGIN + CODE_PAGE_SIZE + CODE_PAGE_MARGIN]; /* zeros where there is none */
	struct unwind_rule rules[CODE_PAGE_SIZE];

	uint64_t functions[CODE_PAGE_SIZE]; /* the start of the one that code_flow found there, or 0 */
	size_t flow_spent; /* of code_flow's budget, in instructions */
};

/* The range is one of the file's addresses; what lies outside the page is ignored. */
static inline void code_page_paint(struct code_page *page, uint64_t start, uint64_t end,
				   struct unwind_rule rule)
{
	for (uint64_t at = MAX(start, page->start); at < MIN(end, page->end); at++)
		page->rules[at - page->start] = rule;
}
