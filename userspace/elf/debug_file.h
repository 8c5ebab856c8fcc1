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
	const char *path_in_root; /* if that differs, as it does under chroot() */
};

enum debug_place {
	DEBUG_ON_HOST,
	DEBUG_HELD, /* found earlier, under a root whose mounts may have gone since */
	DEBUG_IN_ROOT,
	DEBUG_ON_SERVER, /* here the name is a build id, and elsewhere a path */
};

/* An O_PATH descriptor of what may be a debug file. The name is not trusted. */
int debug_candidate_find(const struct debug_search *search, enum debug_place place, const char *name);
/* The same, open for reading. */
int debug_candidate_open(const struct debug_search *search, enum debug_place place, const char *name);

/* Each returns a new reference, or NULL. */

/* The separate debug file, by build id or .gnu_debuglink. */
struct object_file *debug_file_find(struct object_file *file, const struct debug_search *search);
/* The symbols in .gnu_debugdata, known as MiniDebugInfo. */
struct object_file *debug_file_embedded(struct object_file *file);
/* The DWARF that dwz moved out of `file`, to be shared with other files. */
struct object_file *debug_file_supplement(struct object_file *file, const struct debug_search *search);
