#include "native/dwarf_reader.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <string.h>

#include "native/demangle.h"

#define MAX_NESTING 64
/* libdw keeps every line table that it decodes, at about 70 bytes a row, until it is started afresh. */
#define MAX_DECODED_ROWS 30000

static const char *const needed_sections[] = {
	".debug_info", ".debug_abbrev",	     ".debug_aranges", ".debug_line",	".debug_line_str",
	".debug_str",  ".debug_str_offsets", ".debug_addr",    ".debug_ranges", ".debug_rnglists",
};

struct code_range {
	Dwarf_Addr start, end;
	Dwarf_Die die;
};

typedef ARRAY(struct code_range) code_ranges;

struct dwarf_reader {
	Elf *elf;
	Dwarf *dwarf, *supplement;
	size_t decoded_rows;
	bool units_listed;
	code_ranges units;
	/* Addresses come in order, so the functions of one unit at a time are enough. */
	void *listed_unit;
	code_ranges functions;
};

uint64_t dwarf_reader_size(const struct elf_image *image)
{
	uint64_t total = 0;

	for (size_t i = 0; i < ARRAY_SIZE(needed_sections); i++) {
		struct elf_section section;
		struct reader reader;
		uint64_t size;

		if (!elf_image_find_data(image, needed_sections[i], &section)) {
			if (i == 0)
				return 0;
			continue;
		}

		size = section.extent.size;
		if (section.flags & SHF_COMPRESSED) {
			reader_init(&reader, image->fd, section.extent);
			reader_skip(&reader, image->pointer_size); /* up to ch_size */
			size = reader_unsigned(&reader, image->pointer_size);
		}
		total += MIN(size, UINT32_MAX);
	}
	return total;
}

static bool is_needed(const char *name)
{
	for (size_t i = 0; name && i < ARRAY_SIZE(needed_sections); i++)
		if (strcmp(name, needed_sections[i]) == 0)
			return true;
	return false;
}

/* libdw reads and uncompresses every section that it knows, such as location lists, unless it seems empty. */
static Elf *open_elf(int fd)
{
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	size_t names;

	if (!elf || elf_getshdrstrndx(elf, &names) < 0)
		return NULL;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;

		if (gelf_getshdr(section, &header) && header.sh_type == SHT_PROGBITS &&
		    !is_needed(elf_strptr(elf, names, header.sh_name))) {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(section, &header);
		}
	}
	return elf;
}

/* The sections stay in memory, since they belong to the Elf. */
static void start_afresh(struct dwarf_reader *reader)
{
	dwarf_end(reader->dwarf);
	reader->dwarf = dwarf_begin_elf(reader->elf, DWARF_C_READ, NULL);
	if (reader->dwarf && reader->supplement)
		dwarf_setalt(reader->dwarf, reader->supplement);

	reader->decoded_rows = reader->units.count = 0;
	reader->units_listed = false;
	reader->listed_unit = NULL;
}

void *dwarf_reader_open(const int fds[SANDBOX_FILES])
{
	static struct dwarf_reader reader;

	elf_version(EV_CURRENT);
	reader.elf = open_elf(fds[0]);
	if (fds[1] >= 0)
		reader.supplement = dwarf_begin_elf(open_elf(fds[1]), DWARF_C_READ, NULL);

	start_afresh(&reader);
	return reader.dwarf ? &reader : NULL;
}

/* The linker leaves the ranges of discarded functions at address 0. */
static void add_ranges(code_ranges *ranges, Dwarf_Die *die)
{
	struct code_range range = { .die = *die };
	Dwarf_Addr base;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &range.start, &range.end)) > 0;)
		if (range.start && array_push(ranges, range) < 0)
			return;
}

static bool find_range(code_ranges *ranges, Dwarf_Addr address, Dwarf_Die *ret)
{
	ARRAY_FOREACH(range, ranges) {
		if (range->start <= address && address < range->end) {
			*ret = range->die;
			return true;
		}
	}
	return false;
}

/* Clang writes no .debug_aranges. */
static bool find_unit(struct dwarf_reader *reader, Dwarf_Addr address, Dwarf_Die *ret)
{
	Dwarf_Die die;

	if (dwarf_addrdie(reader->dwarf, address, ret) && dwarf_haspc(ret, address) > 0)
		return true;

	if (!TAKE(reader->units_listed, true))
		for (Dwarf_CU *unit = NULL;
		     dwarf_get_units(reader->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
			add_ranges(&reader->units, &die);
	return find_range(&reader->units, address, ret);
}

/* Nested functions, such as lambdas, lie outside the code of the function that holds them. */
static void list_functions(code_ranges *functions, Dwarf_Die *parent, unsigned nesting)
{
	Dwarf_Die die;

	if (nesting > MAX_NESTING || dwarf_child(parent, &die) != 0)
		return;

	do {
		switch (dwarf_tag(&die)) {
		case DW_TAG_subprogram:
			add_ranges(functions, &die);
			__attribute__((fallthrough));
		case DW_TAG_namespace:
		case DW_TAG_module:
		case DW_TAG_class_type:
		case DW_TAG_structure_type:
		case DW_TAG_lexical_block:
			list_functions(functions, &die, nesting + 1);
			break;
		default:
			break;
		}
	} while (dwarf_siblingof(&die, &die) == 0);
}

static bool enter_unit(struct dwarf_reader *reader, Dwarf_Addr address, Dwarf_Die *ret)
{
	Dwarf_Lines *rows;
	size_t count;

	if (!find_unit(reader, address, ret))
		return false;
	if (ret->addr == reader->listed_unit)
		return true;

	if (reader->decoded_rows > MAX_DECODED_ROWS) {
		start_afresh(reader);
		if (!find_unit(reader, address, ret))
			return false;
	}

	if (dwarf_getsrclines(ret, &rows, &count) == 0)
		reader->decoded_rows += count;
	reader->listed_unit = ret->addr;
	reader->functions.count = 0;
	list_functions(&reader->functions, ret, 0);
	return true;
}

/* dwarf_getscopes() would fail wherever link-time optimisation inlined across units. */
static bool find_inlined_call(Dwarf_Die *parent, Dwarf_Addr address, unsigned nesting, Dwarf_Die *ret)
{
	Dwarf_Die die;

	if (nesting > MAX_NESTING || dwarf_child(parent, &die) != 0)
		return false;

	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&die, address) > 0) {
			*ret = die;
			return true;
		}
		/* A block's own ranges may be missing, or leave out those of the calls in it. */
		if (tag == DW_TAG_lexical_block && find_inlined_call(&die, address, nesting + 1, ret))
			return true;
	} while (dwarf_siblingof(&die, &die) == 0);
	return false;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) == 0 ? number : 0;
}

/* In C, a linkage name is an alias for the linker's use, such as __GI_memchr. */
static const char *symbol_of(Dwarf_Die *function)
{
	const char *mangled =
		text_of(function, DW_AT_linkage_name) ?: text_of(function, DW_AT_MIPS_linkage_name);

	if (mangled && mangled[0] == '_' && (mangled[1] == 'Z' || mangled[1] == 'R'))
		return mangled;
	return text_of(function, DW_AT_name) ?: "";
}

static void append_function(struct buffer *reply, Dwarf_Die *unit, const char *symbol, const char *file,
			    unsigned line)
{
	const char *directory = text_of(unit, DW_AT_comp_dir);

	buffer_printf(reply, "%.*s%c", MAX_SYMBOL_SIZE - 1, symbol, 0);
	if (file && file[0] != '/' && directory && directory[0] == '/')
		buffer_printf(reply, "%.*s/", MAX_SYMBOL_SIZE, directory);
	buffer_printf(reply, "%.*s%c%u%c", MAX_SYMBOL_SIZE, file ?: "", 0, line, 0);
}

static void append_caller(struct buffer *reply, Dwarf_Die *unit, const char *symbol, Dwarf_Die *call)
{
	const char *file = NULL;
	Dwarf_Files *files;

	if (dwarf_hasattr(call, DW_AT_call_file) && dwarf_getsrcfiles(unit, &files, NULL) == 0)
		file = dwarf_filesrc(files, number_of(call, DW_AT_call_file), NULL, NULL);
	append_function(reply, unit, symbol, file, number_of(call, DW_AT_call_line));
}

static void describe(struct dwarf_reader *reader, Dwarf_Addr address, struct buffer *reply)
{
	Dwarf_Die unit, function, call;
	const char *symbol = "";
	Dwarf_Line *row;
	int line = 0;

	if (!enter_unit(reader, address, &unit))
		return;

	if (find_range(&reader->functions, address, &function)) {
		symbol = symbol_of(&function);
		for (size_t depth = 1; find_inlined_call(&function, address, 0, &call); depth++) {
			append_caller(reply, &unit, symbol, &call);
			function = call;
			symbol = symbol_of(&function);
			if (depth == MAX_INLINE_DEPTH || !symbol[0])
				return;
		}
	}

	row = dwarf_getsrc_die(&unit, address);
	if (row)
		dwarf_lineno(row, &line);
	append_function(reply, &unit, symbol, row ? dwarf_linesrc(row, NULL, NULL) : NULL, line);
}

void dwarf_reader_answer(void *context, const struct buffer *request, struct buffer *reply)
{
	_cleanup_(buffer_clear) struct buffer chain = {};

	for (size_t at = 0; at + sizeof(uint64_t) <= request->size; at += sizeof(uint64_t)) {
		uint64_t address;
		uint32_t size;

		memcpy(&address, request->data + at, sizeof(address));
		buffer_truncate(&chain, 0);
		describe(context, address, &chain);
		size = chain.failed ? 0 : chain.size;
		buffer_append(reply, &size, sizeof(size));
		buffer_append(reply, chain.data, size);
	}
}
