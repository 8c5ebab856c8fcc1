/*
 * Names from one file's own symbol tables. The tables are streamed, never held. What is kept is a span for
 * each address that was asked about: the stretch around it in which no symbol starts or ends, and whose
 * answer is therefore the same. So a function, or a gap between functions, costs one pass however many ask
 * about it.
 */
#pragma once

#include "elf/object_cache.h"
#include "symbols/demangle.h"
#include "symbols/symbols.h"

/* Sets `name` and `start` in those `symbols` that have no name yet. Names last until the next trim. */
int symbol_spans_resolve(struct object_file *file, struct demangle_options demangling,
			 const uint64_t *addresses, size_t count, struct symbol *symbols);
