/* Names and source lines for Go code, from the table that stripping leaves. Nothing is kept. */
#pragma once

#include "base/intern.h"
#include "elf/elf_image.h"
#include "symbols/symbols.h"

/* Fills in the `symbols` of those addresses that are in Go functions. Their text is stored in `names`. */
int go_symbols_find(const struct elf_image *image, bool names_only, const uint64_t *addresses, size_t count,
		    struct symbol *symbols, struct intern *names);
