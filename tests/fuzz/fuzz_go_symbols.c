/* An ELF file with Go's table of functions and lines. */
#include <string.h>

#include "elf_input.h"
#include "symbols/demangle.h"
#include "symbols/go_symbols.h"

#define ADDRESSES 64

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void resolve(struct object_file *file)
{
	_cleanup_(intern_clear) struct intern names = {};
	struct symbol symbols[ADDRESSES] = {};
	uint64_t addresses[ADDRESSES];
	int r;

	for (size_t i = 0; i < ADDRESSES; i++)
		addresses[i] = 0x1000 + 4 * i;
	r = go_symbols_find(&file->image, false, addresses, ADDRESSES, symbols, &names);
	assert(r == 0);

	for (size_t i = 0; i < ADDRESSES; i++) {
		const struct symbol *symbol = &symbols[i];

		assert(symbol->start <= addresses[i] && !symbol->line == !symbol->file);
		assert(!symbol->name || strlen(symbol->name) < MAX_SYMBOL_SIZE);
		assert(!symbol->file || (symbol->name && strlen(symbol->file) < MAX_SYMBOL_SIZE));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	return with_object_file(data, size, resolve);
}
