/*
 * Go has no .eh_frame, and its .debug_frame leaves out the frame pointer, so each function's instructions are
 * followed. The runtime's routines that move between a thread's stack and a goroutine's lose track of sp, but
 * leave the frame pointer on the stack that they came from.
 */
#include "unwind/go_code.h"

#include "elf/go_functions.h"
#include "unwind/machine.h"

/* The first three start a stack. The others have left a goroutine, which may since be running elsewhere. */
static bool is_root(const char *name)
{
	static const char *const roots[] = { "runtime.goexit", "runtime.mstart", "runtime.rt0_go",
					     "runtime.mcall", "runtime.morestack" };

	for (size_t i = 0; i < ARRAY_SIZE(roots); i++)
		if (strcmp(name, roots[i]) == 0)
			return true;
	return false;
}

static int paint_function(struct code_page *page, const struct go_function *function)
{
	int r = 0;

	if (is_root(function->name)) {
		code_page_paint(page, function->start, function->end, (struct unwind_rule)ROOT_RULE);
		return 0;
	}

	code_page_paint(page, function->start, function->end, page->machine->guess);
	if (function->start < function->end)
		r = code_flow_paint(page, function->start, function->end - function->start, false);

	for (uint64_t at = MAX(function->start, page->start); at < MIN(function->end, page->end); at++)
		if (page->rules[at - page->start].base == UNWIND_FP)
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
			r = paint_function(page, &function);
	return r;
}
