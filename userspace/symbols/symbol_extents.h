/* Where a file's functions lie, in order, so that those around an address are found without a pass over all. */
#pragma once

#include "elf/object_cache.h"

#define SYMBOL_TABLES 2
extern const char *const symbol_tables[SYMBOL_TABLES];

struct symbol_extent {
	uint32_t start, size;
	uint32_t table : 1, index : 31; /* of the symbol */
};

struct symbol_extents {
	struct memo memo;
	ARRAY(struct symbol_extent) list;
	uint32_t longest;
};

/* Keeps them as a memo of the file, unless they are too many. */
void symbol_extents_keep(struct object_file *file);
/* NULL if none are kept. */
const struct symbol_extents *symbol_extents_of(const struct object_file *file);

/* Those from `first` up to `end` include all that hold the address, and the nearest start or end on each side. */
void symbol_extents_around(const struct symbol_extents *extents, uint64_t address, size_t *ret_first,
			   size_t *ret_end);
