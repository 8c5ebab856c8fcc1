/*
 * Has the helper compile the unwind rules that the kernel lacks, and loads them. A question costs more than a
 * page does, so one is asked at a time, about all the pages of one module that have been wanted meanwhile.
 */
#pragma once

#include "kernel/kernel.h"
#include "process/address_space.h"
#include "process/backlog.h"

/* Set the first two members. A page is known by the code address of its start. */
struct rule_loader {
	struct kernel *kernel;
	struct backlog *backlog;

	struct map modules; /* a reference for each page that is wanted or asked about */
	ARRAY(uint64_t) wanted; /* the oldest first */
	uint64_t asked[MAX_PAGES_PER_QUESTION];
	size_t asked_count;
};

/*
 * The rule for a code address in a module that has a file. -EINPROGRESS if the helper has yet to answer. If
 * it cannot, the rule ends the stack.
 */
int rule_loader_find(struct rule_loader *loader, struct module *module, uint64_t code,
		     struct unwind_rule *ret);
/* Loads the rule for an address of a process, if that is in a file, since it is likely to be needed. */
void rule_loader_prefetch(struct rule_loader *loader, const struct space *space, uint64_t address);
/* The helper must have been freed. */
void rule_loader_clear(struct rule_loader *loader);
