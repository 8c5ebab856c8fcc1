/* Has the helper compile the unwind rules that the kernel lacks, a page at a time, and loads them. */
#pragma once

#include "kernel/kernel.h"
#include "process/backlog.h"
#include "process/module.h"

/* Set the first two members. */
struct rule_loader {
	struct kernel *kernel;
	struct backlog *backlog;
	struct map pending; /* by page */
};

/*
 * The rule for a code address in a module that has a file. -EINPROGRESS if the helper has yet to answer. If
 * it cannot, the rule ends the stack.
 */
int rule_loader_find(struct rule_loader *loader, struct module *module, uint64_t code,
		     struct unwind_rule *ret);
/* The helper must have been freed. */
void rule_loader_clear(struct rule_loader *loader);
