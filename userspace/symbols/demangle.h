/* Turns a symbol into the name that its author wrote. */
#pragma once

#include "base/buffer.h"

#define MAX_SYMBOL_SIZE 1024 /* with its NUL; a longer name is cut */

/* For a batch of symbols from one file. Once they have taken too long, the rest stay mangled. */
struct demangler {
	const char *path; /* the library's, or NULL: it tells a Cython module from its classes */
	uint64_t spent;
};

/*
 * Appends the name of a C++ or Rust function without its parameters, that of a Cython function as in its .pyx
 * file, and any other as it is, but for suffixes such as ".cold". `batch` may be NULL.
 */
void demangle(const char *symbol, struct demangler *batch, struct buffer *out);
