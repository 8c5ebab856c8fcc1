/*
 * Names for addresses in ELF files. libelf and libiberty trust what they read, so a hostile or shrinking
 * file can crash the process that asks, or keep it busy.
 */
#pragma once

#include "elf/debug_file.h"

#define MAX_INLINE_DEPTH 32

/* One function at an address. The strings last until the callback returns. */
struct symbol {
	const char *name; /* demangled; NULL if no symbol's extent holds the address */
	const char *file; /* NULL without DWARF or Go's own table */
	uint32_t line;
	uint64_t start; /* of the enclosing function, by symbol or unwind data; else the address itself */
};

/* `chain` is the physical function, then those inlined into it, outermost first. A negative result stops. */
typedef int (*symbol_callback)(void *context, size_t index, const struct symbol *chain, size_t length);

struct symbol_options {
	struct debug_search search;
	bool names_only; /* leave DWARF unread: it costs far more than symbols */
	bool is_last; /* no more will be asked, so read no more DWARF than these addresses need */
	bool keep_mangled; /* as in struct demangle_options */
};

/*
 * Calls back once for each of the file's `addresses`, which are sorted and distinct. A call that brings a new
 * function may make a pass over the symbol tables, so ask for many at once.
 */
int symbols_resolve(struct object_file *file, const struct symbol_options *options, const uint64_t *addresses,
		    size_t count, symbol_callback callback, void *context);
