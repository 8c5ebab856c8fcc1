#include "elf/elf_symbols.h"

#include <string.h>

/* A sparse file can claim any size. The largest real libraries have about a million symbols. */
#define MAX_TABLE_SIZE (UINT64_C(96) << 20)
#define MAX_SEARCHED_NAMES ((size_t)64 << 20)

#define SYMBOLS_PER_STEP 256
#define BYTES_PER_STEP ((size_t)64 << 10)

bool elf_symbols_start(struct elf_symbols *symbols, struct elf_view *view, const char *table)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_view_find_section(view, table, &header);
	GElf_Ehdr file;

	if (!section || header.sh_size > MAX_TABLE_SIZE || !gelf_getehdr(view->elf, &file))
		return false;

	*symbols = (struct elf_symbols){
		.view = view,
		.entries = elf_getdata(section, NULL),
		.names = header.sh_link,
		.has_thumb = file.e_machine == EM_ARM,
		.is_64_bit = file.e_ident[EI_CLASS] == ELFCLASS64,
	};
	return true;
}

static bool may_be_code(const GElf_Sym *entry)
{
	int type = GELF_ST_TYPE(entry->st_info);

	return entry->st_size && (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE);
}

/* libelf's way takes several times as long. */
static bool read_entry(struct elf_symbols *symbols, GElf_Sym *ret)
{
	const Elf_Data *data = symbols->entries;
	size_t index = symbols->next++;

	if (!symbols->is_64_bit || !data || data->d_type != ELF_T_SYM || index >= data->d_size / sizeof(*ret))
		return gelf_getsym(symbols->entries, (int)index, ret);

	memcpy(ret, (const char *)data->d_buf + index * sizeof(*ret), sizeof(*ret));
	return true;
}

static bool find_next(struct elf_symbols *symbols, bool only_code, struct elf_symbol *ret)
{
	GElf_Sym entry;

	while (read_entry(symbols, &entry)) {
		if (symbols->next % SYMBOLS_PER_STEP == 0)
			elf_view_step(symbols->view);
		if ((only_code && !may_be_code(&entry)) || entry.st_shndx == SHN_UNDEF || !entry.st_name)
			continue;

		symbols->name = entry.st_name;
		*ret = (struct elf_symbol){
			.address = entry.st_value,
			.size = entry.st_size,
			.type = GELF_ST_TYPE(entry.st_info),
			.binding = GELF_ST_BIND(entry.st_info),
		};
		if (symbols->has_thumb && (ret->type == STT_FUNC || ret->type == STT_GNU_IFUNC))
			ret->address &= ~UINT64_C(1);
		return true;
	}
	return false;
}

const char *elf_symbols_name(const struct elf_symbols *symbols)
{
	return elf_strptr(symbols->view->elf, symbols->names, symbols->name);
}

bool elf_symbols_next(struct elf_symbols *symbols, struct elf_symbol *ret)
{
	while (find_next(symbols, false, ret)) {
		ret->name = elf_symbols_name(symbols);
		if (ret->name)
			return true;
	}
	return false;
}

bool elf_symbols_next_code(struct elf_symbols *symbols, struct elf_symbol *ret)
{
	return find_next(symbols, true, ret);
}

/* Most files lack the name, and one search of their names tells so far sooner than a visit to each symbol. */
static bool mentions(const struct elf_symbols *symbols, const char *name)
{
	const Elf_Data *names = elf_getdata(elf_getscn(symbols->view->elf, symbols->names), NULL);
	size_t total = names && names->d_buf ? MIN(names->d_size, MAX_SEARCHED_NAMES) : 0;
	size_t size = strlen(name) + 1;

	for (size_t at = 0; at < total; at += BYTES_PER_STEP) {
		if (memmem((const char *)names->d_buf + at, MIN(BYTES_PER_STEP + size, total - at), name,
			   size))
			return true;
		elf_view_step(symbols->view);
	}
	return false;
}

bool elf_symbols_lookup(const struct elf_image *image, const char *table, const char *name,
			struct elf_symbol *ret)
{
	_cleanup_(elf_view_close) struct elf_view view = {};
	struct elf_symbols symbols;
	struct elf_symbol symbol;

	if (!elf_image_has_data(image, table))
		return false;

	view = elf_view_map(image->fd);
	if (!elf_symbols_start(&symbols, &view, table) || !mentions(&symbols, name))
		return false;

	while (elf_symbols_next(&symbols, &symbol)) {
		if (strcmp(symbol.name, name) == 0) {
			*ret = symbol;
			ret->name = name;
			return true;
		}
	}
	return false;
}
