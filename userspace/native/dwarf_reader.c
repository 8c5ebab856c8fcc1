#include "native/dwarf_reader.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "native/demangle.h"
#include "native/dwarf_lines.h"
#include "native/unpack.h"

#define MAX_NESTING 64
#define ABSENT UINT64_MAX
/* A fault maps 64 KiB of a file. */
#define MAX_FAULTS_HELD 48
#define STEPS_PER_CHECK 16

static const char *const needed_sections[] = {
	".debug_info",	      ".debug_abbrev", ".debug_line",	".debug_line_str", ".debug_str",
	".debug_str_offsets", ".debug_addr",   ".debug_ranges", ".debug_rnglists",
};

struct code_range {
	Dwarf_Addr start, end;
	Dwarf_Die die;
};

typedef ARRAY(struct code_range) code_ranges;

struct dwarf_reader {
	Dwarf *dwarf;
	struct line_sections sections;
	code_ranges units;

	Elf *mapped[SANDBOX_FILES];
	unsigned steps;
	long faults; /* when the mappings were last emptied */

	/* The request in hand, with the rows that are known so far. */
	const uint64_t *addresses;
	size_t count;
	struct line_row *rows;

	/* The unit in hand. */
	Dwarf_Die unit;
	code_ranges functions;
	struct line_table lines;
};

uint64_t dwarf_reader_size(const struct elf_image *image)
{
	struct elf_section section;
	uint64_t total = 0;

	for (size_t i = 0; i < ARRAY_SIZE(needed_sections); i++)
		if (elf_image_find_data(image, needed_sections[i], &section) &&
		    (section.flags & SHF_COMPRESSED))
			total += MIN(unpacked_size(image, &section), UINT32_MAX);
	return total;
}

/* Keeps what is resident of the mapped files to a few megabytes, however large they are. */
static void take_step(struct dwarf_reader *reader)
{
	struct rusage usage;

	if (reader->steps++ % STEPS_PER_CHECK || getrusage(RUSAGE_SELF, &usage) < 0 ||
	    usage.ru_minflt + usage.ru_majflt - reader->faults < MAX_FAULTS_HELD)
		return;

	reader->faults = usage.ru_minflt + usage.ru_majflt;
	for (size_t i = 0; i < SANDBOX_FILES; i++) {
		size_t size;
		char *start = elf_rawfile(reader->mapped[i], &size);

		if (start)
			madvise(start, size, MADV_DONTNEED);
	}
}

static bool is_needed(const char *name)
{
	for (size_t i = 0; name && i < ARRAY_SIZE(needed_sections); i++)
		if (strcmp(name, needed_sections[i]) == 0)
			return true;
	return false;
}

/* libdw reads and uncompresses every section that it knows, such as location lists, unless it seems empty. */
static bool hide_other_sections(Elf *elf, bool *ret_compressed)
{
	size_t names;

	if (elf_getshdrstrndx(elf, &names) < 0)
		return false;

	*ret_compressed = false;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;

		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_PROGBITS)
			continue;
		if (is_needed(elf_strptr(elf, names, header.sh_name))) {
			*ret_compressed |= header.sh_flags & SHF_COMPRESSED;
			continue;
		}
		header.sh_type = SHT_NOBITS;
		gelf_update_shdr(section, &header);
	}
	return true;
}

/* A mapped file that shrinks ends only this process. A compressed one is of no use once it has been read. */
static Dwarf *begin(int fd, Elf **ret_mapped)
{
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	bool compressed;

	if (!hide_other_sections(elf, &compressed))
		return NULL;

	if (compressed) {
		elf_end(elf);
		elf = elf_begin(fd, ELF_C_READ, NULL);
		hide_other_sections(elf, &compressed);
	} else {
		*ret_mapped = elf;
	}
	return dwarf_begin_elf(elf, DWARF_C_READ, NULL);
}

/* By now libdw has uncompressed it. */
static struct dwarf_section find_section(Dwarf *dwarf, const char *name)
{
	Elf *elf = dwarf_getelf(dwarf);
	size_t names = 0;

	elf_getshdrstrndx(elf, &names);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		Elf_Data *data;

		if (!gelf_getshdr(section, &header) ||
		    strcmp(elf_strptr(elf, names, header.sh_name) ?: "", name) != 0)
			continue;
		data = elf_getdata(section, NULL);
		if (data && data->d_buf)
			return (struct dwarf_section){ data->d_buf, data->d_size };
	}
	return (struct dwarf_section){};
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

static int compare_ranges(const void *a, const void *b)
{
	const struct code_range *left = a, *right = b;

	return COMPARE(left->start, right->start);
}

static int compare_address_to_range(const void *key, const void *item)
{
	const Dwarf_Addr *address = key;
	const struct code_range *range = item;

	return (*address >= range->end) - (*address < range->start);
}

static bool find_range(const code_ranges *ranges, Dwarf_Addr address, Dwarf_Die *ret)
{
	const struct code_range *range = ranges->count ? bsearch(&address, ranges->items, ranges->count,
								 sizeof(*range), compare_address_to_range) :
							 NULL;

	if (range)
		*ret = range->die;
	return range;
}

/* .debug_aranges would not save this walk, which libdw makes in any case, and Clang does not write it. */
static void list_units(struct dwarf_reader *reader)
{
	Dwarf_Die die;

	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(reader->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
		take_step(reader);
		add_ranges(&reader->units, &die);
	}
	array_sort(&reader->units, compare_ranges);
}

void *dwarf_reader_open(const int fds[SANDBOX_FILES])
{
	static struct dwarf_reader reader;

	elf_version(EV_CURRENT);
	reader.dwarf = begin(fds[0], &reader.mapped[0]);
	if (!reader.dwarf)
		return NULL;

	if (fds[1] >= 0)
		dwarf_setalt(reader.dwarf, begin(fds[1], &reader.mapped[1]));
	reader.sections.line = find_section(reader.dwarf, ".debug_line");
	reader.sections.line_str = find_section(reader.dwarf, ".debug_line_str");
	reader.sections.str = find_section(reader.dwarf, ".debug_str");
	list_units(&reader);
	return &reader;
}

/* Nested functions, such as lambdas, lie outside the code of the function that holds them. */
static void list_functions(struct dwarf_reader *reader, Dwarf_Die *parent, unsigned nesting)
{
	Dwarf_Die die;

	if (nesting > MAX_NESTING || dwarf_child(parent, &die) != 0)
		return;

	do {
		switch (dwarf_tag(&die)) {
		case DW_TAG_subprogram:
			take_step(reader);
			add_ranges(&reader->functions, &die);
			__attribute__((fallthrough));
		case DW_TAG_namespace:
		case DW_TAG_module:
		case DW_TAG_class_type:
		case DW_TAG_structure_type:
		case DW_TAG_lexical_block:
			list_functions(reader, &die, nesting + 1);
			break;
		default:
			break;
		}
	} while (dwarf_siblingof(&die, &die) == 0);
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

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) == 0 ? number : ABSENT;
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

static void enter_unit(struct dwarf_reader *reader, Dwarf_Die unit)
{
	reader->unit = unit;
	reader->functions.count = 0;
	list_functions(reader, &unit, 0);
	array_sort(&reader->functions, compare_ranges);
	line_table_read(&reader->lines, &reader->sections, number_of(&unit, DW_AT_stmt_list),
			reader->addresses, reader->count, reader->rows);
}

static void append_function(struct dwarf_reader *reader, const char *symbol, Dwarf_Word file, Dwarf_Word line,
			    struct buffer *reply)
{
	buffer_printf(reply, "%.*s%c", MAX_SYMBOL_SIZE - 1, symbol, 0);
	line_table_append_path(&reader->lines, file, text_of(&reader->unit, DW_AT_comp_dir), reply);
	buffer_printf(reply, "%c%" PRIu64 "%c", 0, line == ABSENT ? 0 : line, 0);
}

static void describe(struct dwarf_reader *reader, size_t index, struct buffer *reply)
{
	const struct line_row *row = &reader->rows[index];
	Dwarf_Addr address = reader->addresses[index];
	Dwarf_Die function, call;
	const char *symbol = "";

	take_step(reader);
	if (find_range(&reader->functions, address, &function)) {
		symbol = symbol_of(&function);
		for (size_t depth = 1; find_inlined_call(&function, address, 0, &call); depth++) {
			append_function(reader, symbol, number_of(&call, DW_AT_call_file),
					number_of(&call, DW_AT_call_line), reply);
			function = call;
			symbol = symbol_of(&function);
			if (depth == MAX_INLINE_DEPTH || !symbol[0])
				return;
		}
	}
	append_function(reader, symbol, row->found ? row->file : ABSENT, row->line, reply);
}

/* A unit's cold code lies apart, so going by address alone would read each unit several times. */
static void describe_by_unit(struct dwarf_reader *reader, Dwarf_Die *units, struct buffer *chains)
{
	for (size_t i = 0; i < reader->count; i++)
		find_range(&reader->units, reader->addresses[i], &units[i]);

	for (size_t first = 0; first < reader->count; first++) {
		if (!units[first].addr)
			continue;

		enter_unit(reader, units[first]);
		for (size_t i = first; i < reader->count; i++) {
			if (units[i].addr == reader->unit.addr) {
				describe(reader, i, &chains[i]);
				units[i].addr = NULL;
			}
		}
	}
}

void dwarf_reader_answer(void *context, const struct buffer *request, struct buffer *reply)
{
	size_t count = request->size / sizeof(uint64_t);
	_cleanup_free_ struct line_row *rows = calloc(count, sizeof(*rows));
	_cleanup_free_ struct buffer *chains = calloc(count, sizeof(*chains));
	_cleanup_free_ Dwarf_Die *units = calloc(count, sizeof(*units));
	struct dwarf_reader *reader = context;

	if (!rows || !chains || !units)
		return;

	reader->addresses = (const void *)request->data;
	reader->count = count;
	reader->rows = rows;
	describe_by_unit(reader, units, chains);
	for (size_t i = 0; i < count; i++) {
		uint32_t size = chains[i].failed ? 0 : chains[i].size;

		buffer_append(reply, &size, sizeof(size));
		buffer_append(reply, chains[i].data, size);
		buffer_clear(&chains[i]);
	}
}
