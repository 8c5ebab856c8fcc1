#include "process/rule_loader.h"

#include "base/clock.h"

/* After a failure, such as a file that does not answer, a module's stacks end there for this long. */
#define RETRY_DELAY (5 * NS_PER_SECOND)
/* With so many pages on their way, no more are loaded on a guess. */
#define MAX_PREFETCHED 256

static void ask_next(struct rule_loader *loader);

void rule_loader_clear(struct rule_loader *loader)
{
	struct module *module;

	MAP_FOREACH(module, &loader->modules)
		module_unref(module);
	map_clear(&loader->modules);
	array_clear(&loader->wanted);
}

static void end_question(struct rule_loader *loader, int status, const unwind_rows *pages)
{
	const unwind_rows none = { .items = &(struct unwind_row){ .rule.base = UNWIND_STOP }, .count = 1 };

	for (size_t i = 0; i < loader->asked_count; i++) {
		struct module *module = map_remove(&loader->modules, loader->asked[i]);
		int r = status;

		/* A file that was rewritten will never have rules again, and the kernel need not go on asking. */
		if (status == 0 || status == -ESTALE)
			r = kernel_add_rules(loader->kernel, loader->asked[i],
					     status == 0 ? &pages[i] : &none);
		if (r < 0)
			module->no_rules_until = clock_now(CLOCK_MONOTONIC) + RETRY_DELAY;
		module_unref(module);
	}
	loader->backlog->answered += loader->asked_count;
	loader->asked_count = 0;
}

static void on_rules(void *loader, int status, const unwind_rows *pages)
{
	end_question(loader, status, pages);
	ask_next(loader);
}

static void ask_next(struct rule_loader *loader)
{
	while (!loader->asked_count && loader->wanted.count) {
		const struct module *module = map_get(&loader->modules, loader->wanted.items[0]);
		uint64_t addresses[MAX_PAGES_PER_QUESTION];
		size_t left = 0;
		int r;

		ARRAY_FOREACH(page, &loader->wanted) {
			if (*page >> 32 != module->number || loader->asked_count == MAX_PAGES_PER_QUESTION) {
				loader->wanted.items[left++] = *page;
				continue;
			}
			addresses[loader->asked_count] = (uint32_t)*page;
			loader->asked[loader->asked_count++] = *page;
		}
		loader->wanted.count = left;

		r = helper_compile_rules(module->table->helper, &module->file, addresses, loader->asked_count,
					 on_rules, loader);
		if (r < 0)
			end_question(loader, r, NULL);
	}
}

/* Returns whether the page is on its way. */
static bool want(struct rule_loader *loader, struct module *module, uint64_t code)
{
	uint64_t page = code - code % CODE_PAGE_SIZE;

	if (map_get(&loader->modules, page))
		return true;
	if (loader->modules.count >= MAX_UNWIND_PAGES ||
	    clock_now(CLOCK_MONOTONIC) < module->no_rules_until ||
	    array_reserve(&loader->wanted, loader->wanted.count + 1) < 0 ||
	    map_put(&loader->modules, page, module) < 0)
		return false;

	module_ref(module);
	loader->wanted.items[loader->wanted.count++] = page;
	loader->backlog->asked++;
	ask_next(loader);
	return map_get(&loader->modules, page);
}

int rule_loader_find(struct rule_loader *loader, struct module *module, uint64_t code,
		     struct unwind_rule *ret)
{
	if (kernel_find_rule(loader->kernel, code, ret))
		return 0;
	if (want(loader, module, code) && backlog_no_answer(loader->backlog) == -EINPROGRESS)
		return -EINPROGRESS;

	*ret = (struct unwind_rule){ .base = UNWIND_STOP };
	return 0;
}

void rule_loader_prefetch(struct rule_loader *loader, const struct space *space, uint64_t address)
{
	const struct mapping *mapping = space_find(space, address);
	struct unwind_rule rule;

	if (mapping && mapping->module->facts && loader->modules.count < MAX_PREFETCHED &&
	    !kernel_find_rule(loader->kernel, mapping_code(mapping, address), &rule))
		want(loader, mapping->module, mapping_code(mapping, address));
}
