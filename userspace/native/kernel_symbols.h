/* Names for kernel addresses, from /proc/kallsyms. */
#pragma once

#include "native/symbols.h"

struct kernel_symbols;

int kernel_symbols_new(struct kernel_symbols **ret);
void kernel_symbols_free(struct kernel_symbols *symbols);
DEFINE_CLEANUP(struct kernel_symbols *, kernel_symbols_free)

/*
 * Reading the table costs the kernel a tenth of a second, so this does a few milliseconds of it, to be called
 * between other work. Returns 1 while there is more, then 0, or -EPERM if the kernel hides its addresses.
 */
int kernel_symbols_load_some(struct kernel_symbols *symbols);

/* Like symbols_resolve(). Finishes loading first; hidden addresses get no name. */
int kernel_symbols_resolve(struct kernel_symbols *symbols, const uint64_t *addresses, size_t count,
			   symbol_callback callback, void *context);
