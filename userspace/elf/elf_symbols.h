/* The symbol tables of an ELF file, read through a mapped view. */
#pragma once

#include "elf/elf_image.h"
#include "elf/elf_view.h"

struct elf_symbol {
	uint64_t address, size;
	const char *name; /* in the view; .symtab appends versions, as in "memcpy@@GLIBC_2.14" */
	uint8_t type, binding;
};

/* A place in one table. */
struct elf_symbols {
	struct elf_view *view;
	Elf_Data *entries;
	size_t names; /* the index of that section */
	int next;
	uint32_t name; /* of the last symbol, in that section */
	bool has_thumb, is_64_bit;
};

/* `table` is ".symtab" or ".dynsym". Returns false if the file has none. */
bool elf_symbols_start(struct elf_symbols *symbols, struct elf_view *view, const char *table);
/* The next symbol that the file itself defines. A Thumb function's address is that of its code. */
bool elf_symbols_next(struct elf_symbols *symbols, struct elf_symbol *ret);
/* The same, of those that have a size and may be functions. It leaves out the name, which is slow to find. */
bool elf_symbols_next_code(struct elf_symbols *symbols, struct elf_symbol *ret);
/* Of the last symbol. NULL if it is damaged. */
const char *elf_symbols_name(const struct elf_symbols *symbols);

/* The symbol's `name` is the one that was asked for. */
bool elf_symbols_lookup(const struct elf_image *image, const char *table, const char *name,
			struct elf_symbol *ret);
