/*
 * Go has no .eh_frame, and its .debug_frame leaves out the frame pointer, so each function's instructions are
 * followed. The routines that move between a thread's stack and a goroutine's lose track of sp, but
 * leave the frame pointer on the stack that they came from.
 */
#include "unwind/go_code.h"

#include <string.h>

#include "elf/go_functions.h"
#include "unwind/machine.h"

static bool is_one_of(const char *name, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(name, names[i]) == 0)
			return true;
	return false;
}

static int paint_function(struct code_page *page, struct go_functions *table,
			  const struct go_function *function)
{
	static const char *const roots[] = { "runtime.goexit", "runtime.mstart", "runtime.rt0_go" };
	/* These leave their callers for good, or leave a goroutine that may then run elsewhere. */
	static const char *const departures[] = { "runtime.mcall", "runtime.morestack", "gogo" };
	bool switches = go_function_switches_stacks(table, function);
	bool has_left = is_one_of(function->name, departures, ARRAY_SIZE(departures));
	int r = 0;

	if (has_left || is_one_of(function->name, roots, ARRAY_SIZE(roots))) {
		code_page_paint(page, function->start, function->end,
				(struct unwind_rule){ .base = UNWIND_ROOT,
						      .flags = has_left ? UNWIND_OTHER_STACK : 0 });
		return 0;
	}
	if (!switches && go_function_is_frameless(table, function)) {
		code_page_paint(page, function->start, function->end, page->machine->at_entry);
		return 0;
	}

	/* The cases of a switch lie behind a computed jump. Any function with a frame keeps a frame pointer. */
	code_page_paint(page, function->start, function->end, page->machine->guess);
	if (function->start < function->end)
		r = code_flow_paint(page, function->start, function->end - function->start, false);

	for (uint64_t at = MAX(function->start, page->start); at < MIN(function->end, page->end); at++)
		if (switches && page->rules[at - page->start].base == UNWIND_FP)
			page->rules[at - page->start].flags = UNWIND_OTHER_STACK;
	return r;
}

int go_code_paint(struct code_page *page)
{
	struct go_functions table;
	struct go_function function;
	uint64_t first;
	int r = 0;

	if (page->machine->id != EM_X86_64 || !go_functions_open(&table, &page->file->image))
		return 0;

	first = go_functions_search(&table, page->start);
	for (uint64_t i = first; r == 0 && i - first < CODE_PAGE_SIZE &&
				 go_functions_get(&table, i, &function) && function.start < page->end;
	     i++)
		if (function.end > page->start)
			r = paint_function(page, &table, &function);
	return r;
}
