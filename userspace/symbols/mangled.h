/*
 * C++ and Rust names, by libiberty. A crafted symbol of a few dozen bytes can keep it busy for years, with or
 * without output, so it is abandoned when the name is too long or a timer says so. The timer sends SIGVTALRM
 * to the calling thread.
 */
#pragma once

#include "symbols/demangle.h"

/* Returns false if the symbol is of neither language, or took too long. Adds the CPU time to `*spent`. */
bool mangled_read(const char *symbol, char name[MAX_SYMBOL_SIZE], uint64_t *spent);
