/* Streams the symbol tables of an ELF file, in constant memory. */
#pragma once

#include "native/elf_image.h"

struct elf_symbol {
	uint64_t address, size;
	uint64_t name; /* an offset into the table's `names` */
	uint8_t type, binding;
};

struct elf_symbols {
	const struct elf_image *image;
	struct reader entries;
	struct extent names;
};

/* `table` is ".symtab" or ".dynsym". Returns false if the file has none. */
bool elf_symbols_open(struct elf_symbols *symbols, const struct elf_image *image, const char *table);
/* The next symbol that the file itself defines. A Thumb function's address is that of its code. */
bool elf_symbols_next(struct elf_symbols *symbols, struct elf_symbol *ret);

bool elf_symbols_lookup(const struct elf_image *image, const char *table, const char *name,
			struct elf_symbol *ret);
