#include "elf/elf_symbols.h"

#include <string.h>

#include "unwind/machine.h"

/* A sparse file can claim any size. The largest real libraries have about a million symbols. */
#define MAX_TABLE_SIZE (UINT64_C(96) << 20)
#define MAX_SEARCHED_NAMES (UINT64_C(64) << 20)
#define MAX_LOOKUP_LENGTH 256
#define MAX_OCCURRENCES 16

bool elf_symbols_open(struct elf_symbols *symbols, const struct elf_image *image, const char *table)
{
	const struct machine *machine = machine_find(image->machine);
	struct elf_section entries, names;

	if (!elf_image_find_data(image, table, &entries) || entries.extent.size > MAX_TABLE_SIZE ||
	    !elf_image_section_at(image, entries.link, &names) || names.type != SHT_STRTAB)
		return false;

	symbols->image = image;
	symbols->names = names.extent;
	symbols->mode_bits = machine ? machine->mode_bits : 0;
	reader_init(&symbols->entries, image->fd, entries.extent);
	return true;
}

static bool read_entry(struct elf_symbols *symbols, Elf64_Sym *entry)
{
	Elf32_Sym narrow;

	if (symbols->image->pointer_size == 8)
		return reader_bytes(&symbols->entries, entry, sizeof(*entry));
	if (!reader_bytes(&symbols->entries, &narrow, sizeof(narrow)))
		return false;

	*entry = (Elf64_Sym){
		.st_name = narrow.st_name,
		.st_info = narrow.st_info,
		.st_shndx = narrow.st_shndx,
		.st_value = narrow.st_value,
		.st_size = narrow.st_size,
	};
	return true;
}

bool elf_symbols_next(struct elf_symbols *symbols, struct elf_symbol *ret)
{
	Elf64_Sym entry;

	do {
		if (!read_entry(symbols, &entry))
			return false;
	} while (entry.st_shndx == SHN_UNDEF || !entry.st_name || entry.st_name >= symbols->names.size);

	*ret = (struct elf_symbol){
		.address = entry.st_value,
		.size = entry.st_size,
		.name = { symbols->names.offset + entry.st_name, symbols->names.size - entry.st_name },
		.type = ELF64_ST_TYPE(entry.st_info),
		.binding = ELF64_ST_BIND(entry.st_info),
	};
	if (ret->type == STT_FUNC || ret->type == STT_GNU_IFUNC)
		ret->address &= ~symbols->mode_bits;
	return true;
}

void elf_symbol_read_name(const struct elf_image *image, const struct elf_symbol *symbol, char *out,
			  size_t size)
{
	struct reader reader;

	reader_init(&reader, image->fd, (struct extent){ symbol->name.offset, MIN(symbol->name.size, size) });
	reader_text(&reader, out, size);
	/* .symtab spells out versions: "memcpy@@GLIBC_2.14". */
	out[reader.failed ? 0 : strcspn(out, "@")] = '\0';
}

/* Linkers store a name as the tail of a longer one when they can, so any occurrence may be the one in use. */
static size_t find_occurrences(const struct elf_symbols *symbols, const char *name,
			       uint64_t offsets[MAX_OCCURRENCES])
{
	uint64_t total = MIN(symbols->names.size, MAX_SEARCHED_NAMES);
	size_t length = strlen(name) + 1, count = 0;
	char chunk[32768];

	if (length > MAX_LOOKUP_LENGTH)
		return 0;

	for (uint64_t at = 0; at < total; at += sizeof(chunk) - (length - 1)) {
		size_t size = MIN(sizeof(chunk), total - at);
		const char *hit = chunk;

		if (read_exactly(symbols->image->fd, symbols->names.offset + at, chunk, size) < 0)
			break;
		while (count < MAX_OCCURRENCES && (hit = memmem(hit, chunk + size - hit, name, length)))
			offsets[count++] = symbols->names.offset + at + (hit++ - chunk);
	}
	return count;
}

bool elf_symbols_lookup(const struct elf_image *image, const char *table, const char *name,
			struct elf_symbol *ret)
{
	uint64_t offsets[MAX_OCCURRENCES];
	struct elf_symbols symbols;
	size_t count;

	if (!elf_symbols_open(&symbols, image, table))
		return false;

	count = find_occurrences(&symbols, name, offsets);
	while (count && elf_symbols_next(&symbols, ret))
		for (size_t i = 0; i < count; i++)
			if (ret->name.offset == offsets[i])
				return true;
	return false;
}
