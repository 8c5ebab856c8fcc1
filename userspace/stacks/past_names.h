/* The names that threads last had. Beyond a budget, those seen longest ago go. A zeroed one is empty. */
#pragma once

#include "base/intern.h"

struct thread_key {
	uint64_t image, tid;
	uint64_t start; /* 0 stands for the latest thread with that id */
};

struct past_names {
	struct name_generation {
		struct intern threads; /* image and tid -> start and name */
		struct intern names;
	} current, old;
};

int past_names_add(struct past_names *past, const struct thread_key *key, const char *name);
/* NULL if there is none. It lasts until the next addition. */
const char *past_names_find(const struct past_names *past, const struct thread_key *key);
void past_names_clear(struct past_names *past);
