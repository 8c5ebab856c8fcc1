/* A symbol of C++, Rust or Cython. */
#include <assert.h>
#include <string.h>

#include "symbols/demangle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_free_ char *symbol = strndup((const char *)data, MIN(size, MAX_SYMBOL_SIZE - 1));
	_cleanup_(buffer_clear) struct buffer name = {};

	demangle(symbol, (struct demangle_options){ .path = size % 2 ? "/lib/kernels.so" : NULL }, &name);
	assert(name.size < MAX_SYMBOL_SIZE && strlen(buffer_text(&name)) == name.size);
	assert(!name.size == !symbol[0]);
	return 0;
}
