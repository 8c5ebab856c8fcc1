/* The C names that Cython gives to functions. */
#pragma once

#include "base/buffer.h"

/* Whether Cython made the function, also if a C++ compiler mangled its name afterwards. */
bool cython_is_symbol(const char *symbol);

/* Appends the qualified name within its module, such as "RandomState.seed", or returns false. */
bool cython_demangle(const char *symbol, const char *path, struct buffer *out);
