/* The C names that mypyc gives to functions. */
#pragma once

#include "base/buffer.h"

bool mypyc_is_symbol(const char *symbol);

/* Appends the qualified name, such as "Grid.total", or returns false. */
bool mypyc_demangle(const char *symbol, struct buffer *out);
