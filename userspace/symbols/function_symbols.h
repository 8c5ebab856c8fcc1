/*
 * Names from one file's own symbol tables. One pass over them serves all addresses. Each answer is kept for the
 * stretch of code in which no symbol starts or ends, so only new functions take another pass, and after a few
 * passes the symbols are sorted instead.
 */
#pragma once

#include "base/intern.h"
#include "elf/object_cache.h"
#include "symbols/demangle.h"
#include "symbols/symbols.h"

/* Sets `name` and `start` in those `symbols` that have no name yet. The names are stored in `names`. */
int function_symbols_find(struct object_file *file, struct demangle_options demangling,
			  const uint64_t *addresses, size_t count, struct symbol *symbols,
			  struct intern *names);
