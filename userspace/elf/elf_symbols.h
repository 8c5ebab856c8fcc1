/* Streams the symbol tables of an ELF file, in constant memory. */
#pragma once

#include "elf/elf_image.h"

struct elf_symbol {
	uint64_t address, size;
	struct extent name; /* up to the end of the table's names */
	uint8_t type, binding;
};

struct elf_symbols {
	const struct elf_image *image;
	struct reader entries;
	struct extent names;
	uint64_t mode_bits;
};

/* `table` is ".symtab" or ".dynsym". Returns false if the file has none. */
bool elf_symbols_open(struct elf_symbols *symbols, const struct elf_image *image, const char *table);
/* The next symbol that the file itself defines. A Thumb function's address is that of its code. */
bool elf_symbols_next(struct elf_symbols *symbols, struct elf_symbol *ret);

/* Without its version. A longer name is cut, and one that cannot be read is empty. */
void elf_symbol_read_name(const struct elf_image *image, const struct elf_symbol *symbol, char *out,
			  size_t size);

bool elf_symbols_lookup(const struct elf_image *image, const char *table, const char *name,
			struct elf_symbol *ret);
