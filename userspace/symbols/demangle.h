/*
 * Turns a symbol into the name that its author wrote. A crafted C++ or Rust symbol of a few dozen bytes can
 * keep libiberty busy for years, so a target's symbols are for a process whose CPU time is limited.
 */
#pragma once

#include "base/buffer.h"

#define MAX_SYMBOL_SIZE 1024 /* with its NUL; a longer name is cut */

struct demangle_options {
	const char *path; /* the library's, or NULL: it tells a Cython module from its classes */
	bool keep_mangled; /* leave C++ and Rust symbols as they are */
};

/*
 * Appends the name of a C++ or Rust function without its parameters, that of a Cython or mypyc function as in
 * its source, and any other as it is, but for suffixes such as ".cold".
 */
void demangle(const char *symbol, struct demangle_options options, struct buffer *out);
