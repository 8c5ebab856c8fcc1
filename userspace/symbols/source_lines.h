/*
 * What one file's DWARF says about addresses. libdw trusts what it reads, and holds all that it unpacks, so
 * it runs in a sandbox that ends with the question. Only its answers are kept.
 */
#pragma once

#include "elf/object_cache.h"
#include "symbols/dwarf_reader.h"
#include "symbols/symbols.h"

/* Returns 1 if source_lines_get() may know something, 0 if the file has no usable DWARF, or -ENOMEM. */
int source_lines_learn(struct object_file *file, const struct debug_search *search, const uint64_t *addresses,
		       size_t count);

/* Fills in names, files and lines, which last until object_cache_trim(). Returns the chain's length. */
size_t source_lines_get(struct object_file *file, uint64_t address, struct symbol chain[MAX_INLINE_DEPTH]);
