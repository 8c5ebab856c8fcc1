/* Turns a symbol into the name that its author wrote. */
#pragma once

#include "base/buffer.h"

#define MAX_SYMBOL_SIZE 1024 /* with its NUL; a longer name is cut */

/*
 * Appends the name of a C++ or Rust function without its parameters, that of a Cython function as in its .pyx
 * file, and any other as it is, but for suffixes such as ".cold". `path` is the library's, or NULL: it tells
 * a Cython module from its classes.
 */
void demangle(const char *symbol, const char *path, struct buffer *out);
