/*
 * What one file's DWARF says about addresses. The file is opened only for units that its index lacks. The answers
 * are kept as well, since they outlast an index for which there is no room.
 */
#pragma once

#include "elf/object_cache.h"
#include "symbols/symbols.h"

/* Returns 1 if source_lines_get() may know something, 0 if the file has no usable DWARF, or -ENOMEM. */
int source_lines_learn(struct object_file *file, const struct symbol_options *options,
		       const uint64_t *addresses, size_t count);

/* Fills in names, files and lines, which last until object_cache_trim(). Returns the chain's length. */
size_t source_lines_get(struct object_file *file, uint64_t address, struct symbol chain[MAX_INLINE_DEPTH]);
