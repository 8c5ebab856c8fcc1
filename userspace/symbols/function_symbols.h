/* Names from one file's own symbol tables. One pass over them serves all addresses, and nothing is kept. */
#pragma once

#include "base/intern.h"
#include "elf/elf_image.h"
#include "symbols/demangle.h"
#include "symbols/symbols.h"

/* Sets `name` and `start` in those `symbols` that have no name yet. The names are stored in `names`. */
int function_symbols_find(const struct elf_image *image, struct demangle_options demangling,
			  const uint64_t *addresses, size_t count, struct symbol *symbols,
			  struct intern *names);
