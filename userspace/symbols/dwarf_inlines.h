/* The functions at an address and their source positions, from the entries that libdw reads. */
#pragma once

#include "symbols/dwarf_file.h"
#include "symbols/symbols.h"

/*
 * Calls back once for each of the sorted `addresses`, in any order. Names are mangled, what is unknown is an
 * empty string, and the chain is empty where no unit covers the address.
 */
int dwarf_inlines_find(struct dwarf_file *file, const uint64_t *addresses, size_t count,
		       symbol_callback callback, void *context);
