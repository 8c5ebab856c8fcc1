/* Lines of source code, for showing beside a profile. */
#pragma once

#include "base/array.h"

struct source_line {
	const char *file; /* as the profile's frames have it */
	uint32_t line;
	const char *text; /* valid UTF-8, without its line end */
};

/* Sorted by file and line. The texts belong to someone else. */
typedef ARRAY(struct source_line) source_line_list;
