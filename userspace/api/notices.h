/* Passes notices to the caller of the profiler, each text only once. */
#pragma once

#include "api/options.h"
#include "base/intern.h"

/* Set the first member. */
struct notices {
	const struct profiler_options *options;
	struct intern said;
};

void notices_add(struct notices *notices, const char *format, ...) _printf_(2, 3);
void notices_clear(struct notices *notices);
