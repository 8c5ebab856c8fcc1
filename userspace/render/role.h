/* What a native frame is, as far as merging and hiding go. */
#pragma once

#include "process/module.h"

enum role {
	ROLE_FOREIGN, /* an extension, a library, the program that embeds Python */
	ROLE_RUNTIME, /* the C library and the loader */
	ROLE_GREENLET, /* switches C stacks, so those above it are another greenlet's */
	/* The interpreter's frames, from here on. */
	ROLE_WORK, /* such as sorting or a dictionary lookup */
	ROLE_UNNAMED,
	ROLE_COLLECTOR,
	ROLE_GIL,
	ROLE_PLUMBING, /* only passes a call on */
	ROLE_MAIN, /* its callers only start the interpreter */
	ROLE_EVAL,
};

static inline bool role_in_interpreter(enum role role)
{
	return role >= ROLE_WORK;
}

/* `address` is the module's own, and `name` its symbol or NULL. */
enum role role_of(const struct module *module, uint64_t address, const char *name);
