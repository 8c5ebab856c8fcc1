/*
 * Finds the files that hold what was stripped from another. They are object files too, in the same cache.
 * One from a target's root serves only that root, and never gives unwind rules.
 */
#pragma once

#include "elf/object_file.h"

/* Where to look, besides this host's own debug directories. */
struct debug_search {
	int root_fd; /* the root directory of a process that maps the file, or -1 */
	const char *path; /* the file's path under that root */
	bool debuginfod;
};

/* Each returns a new reference, or NULL. */

/* The separate debug file, by build id or .gnu_debuglink. */
struct object_file *debug_file_find(struct object_file *file, const struct debug_search *search);
/* The symbols in .gnu_debugdata, known as MiniDebugInfo. */
struct object_file *debug_file_embedded(struct object_file *file);
/* The DWARF that dwz moved out of `file`, to be shared with other files. */
struct object_file *debug_file_supplement(struct object_file *file, const struct debug_search *search);
