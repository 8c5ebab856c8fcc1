#include "process/rule_loader.h"

#include "base/clock.h"

/* After a failure, such as a file that does not answer, a module's stacks end there for this long. */
#define RETRY_DELAY (5 * NS_PER_SECOND)

struct page_request {
	struct rule_loader *loader;
	struct module *module; /* a reference */
	uint64_t code; /* of the page's start */
};

static void request_free(struct page_request *request)
{
	map_remove(&request->loader->pending, request->code);
	module_unref(request->module);
	free(request);
}

void rule_loader_clear(struct rule_loader *loader)
{
	struct page_request *request;

	MAP_FOREACH(request, &loader->pending)
		request_free(request);
	map_clear(&loader->pending);
}

static void on_rules(void *context, int status, const unwind_rows *rows)
{
	const unwind_rows none = { .items = &(struct unwind_row){ .rule.base = UNWIND_STOP }, .count = 1 };
	struct page_request *request = context;

	/* A file that was rewritten will never have rules again, and the kernel need not go on asking. */
	if (status == 0 || status == -ESTALE)
		status = kernel_add_rules(request->loader->kernel, request->code, status == 0 ? rows : &none);
	if (status < 0)
		request->module->no_rules_until = clock_now(CLOCK_MONOTONIC) + RETRY_DELAY;

	request->loader->backlog->answered++;
	request_free(request);
}

static int ask(struct rule_loader *loader, struct module *module, uint64_t page)
{
	struct page_request *request;
	int r;

	if (map_get(&loader->pending, page))
		return backlog_no_answer(loader->backlog);

	request = malloc(sizeof(*request));
	if (!request)
		return -ENOMEM;
	*request = (struct page_request){ loader, module_ref(module), page };

	r = IN_TURN(map_put(&loader->pending, page, request),
		    helper_compile_rules(module->table->helper, &module->file, (uint32_t)page, on_rules,
					 request));
	if (r < 0) {
		request_free(request);
		return r;
	}
	loader->backlog->asked++;
	return backlog_no_answer(loader->backlog);
}

int rule_loader_find(struct rule_loader *loader, struct module *module, uint64_t code,
		     struct unwind_rule *ret)
{
	int r = 0;

	if (kernel_find_rule(loader->kernel, code, ret))
		return 0;

	if (clock_now(CLOCK_MONOTONIC) >= module->no_rules_until)
		r = ask(loader, module, code - code % CODE_PAGE_SIZE);
	if (r == -EINPROGRESS || r == -ENOMEM)
		return r;

	*ret = (struct unwind_rule){ .base = UNWIND_STOP };
	return 0;
}
