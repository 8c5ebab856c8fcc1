/* An ELF file's headers, notes, symbol tables, debug links, MiniDebugInfo and DWARF. */
#include <string.h>

#include "elf_input.h"
#include "symbols/demangle.h"
#include "symbols/symbols.h"

#define ADDRESSES 64

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int check(void *context, size_t index, const struct symbol *chain, size_t length)
{
	const uint64_t *addresses = context;

	assert(length && chain->start <= addresses[index]);
	for (size_t i = 0; i < length; i++)
		assert(!chain[i].name || strlen(chain[i].name) < MAX_SYMBOL_SIZE);
	return 0;
}

static void resolve(struct object_file *file)
{
	struct symbol_options options = { .search = { .root_fd = -1, .path = "/input.so" },
					  .keep_mangled = true };
	uint64_t addresses[ADDRESSES], address, size;
	char byte;

	/* The first round keeps no index. The others bring new code, until the symbols are sorted. */
	for (size_t round = 0; round < 8; round++) {
		int r;

		options.is_last = round == 0;
		for (size_t i = 0; i < ADDRESSES; i++)
			addresses[i] = 4 * i + 4 * ADDRESSES * (round * 3 % 8);
		r = symbols_resolve(file, &options, addresses, ADDRESSES, check, addresses);
		assert(r == 0);
	}

	if (object_file_lookup(file, "work", &address, &size) == 0 ||
	    object_file_section(file, ".text", &address, &size) == 0)
		object_file_read(file, address, &byte, sizeof(byte));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	return with_object_file(data, size, resolve);
}
