#include "symbols/dwarf_inlines.h"

#include <dwarf.h>
#include <string.h>

#include "symbols/address_list.h"

#define MAX_NESTING 64
#define ABSENT UINT64_MAX

/* A function or an inlined call that holds some of the addresses. Scope 0 stands for none. */
struct scope {
	uint32_t caller;
	const char *symbol;
	Dwarf_Word call_file, call_line;
};

struct unit_range {
	Dwarf_Addr start, end;
	Dwarf_Die unit;
};

struct dwarf_reader {
	struct dwarf_file *file;
	ARRAY(struct unit_range) units;

	/* The addresses, and what is known so far of each. */
	const uint64_t *addresses;
	size_t count;
	struct line_row *rows;
	uint32_t *innermost;
	Dwarf_Die *pending; /* its unit, until it has been reported */

	/* The unit in hand. */
	Dwarf_Die unit;
	ARRAY(struct scope) scopes;
	struct line_table lines;
};

struct chain {
	struct symbol functions[MAX_INLINE_DEPTH];
	struct buffer paths[MAX_INLINE_DEPTH];
	size_t length;
};

/* The linker leaves the ranges of discarded functions at address 0. */
#define RANGE_FOREACH(start, end, die)                                                            \
	for (Dwarf_Addr start, end, base_, at_ = 0;                                               \
	     (ptrdiff_t)(at_ = dwarf_ranges(die, (ptrdiff_t)at_, &base_, &(start), &(end))) > 0;) \
		if (start)

static int compare_ranges(const void *a, const void *b)
{
	const struct unit_range *left = a, *right = b;

	return COMPARE(left->start, right->start);
}

static int compare_address_to_range(const void *key, const void *item)
{
	const Dwarf_Addr *address = key;
	const struct unit_range *range = item;

	return (*address >= range->end) - (*address < range->start);
}

/* Its `addr` is NULL if there is none. */
static Dwarf_Die find_unit(const struct dwarf_reader *reader, Dwarf_Addr address)
{
	const struct unit_range *range = NULL;

	if (reader->units.count)
		range = bsearch(&address, reader->units.items, reader->units.count, sizeof(*range),
				compare_address_to_range);
	return range ? range->unit : (Dwarf_Die){};
}

/* .debug_aranges would not save this walk, which libdw makes in any case, and Clang does not write it. */
static int list_units(struct dwarf_reader *reader)
{
	Dwarf_Die die;

	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(reader->file->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
		dwarf_file_step(reader->file);
		RANGE_FOREACH(start, end, &die)
			if (array_push(&reader->units, (struct unit_range){ start, end, die }) < 0)
				return -ENOMEM;
	}
	array_sort(&reader->units, compare_ranges);
	return 0;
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

/* Moves those of the caller's addresses that the entry covers into a new scope. Returns that, or 0. */
static uint32_t claim_addresses(struct dwarf_reader *reader, Dwarf_Die *die, uint32_t caller)
{
	uint32_t scope = reader->scopes.count;
	bool claimed = false;

	if (array_reserve(&reader->scopes, scope + 1) < 0)
		return 0;

	RANGE_FOREACH(start, end, die)
		for (size_t i = address_list_search(reader->addresses, reader->count, start);
		     i < reader->count && reader->addresses[i] < end; i++)
			if (reader->innermost[i] == caller) {
				reader->innermost[i] = scope;
				claimed = true;
			}
	if (!claimed)
		return 0;

	reader->scopes.items[reader->scopes.count++] =
		(struct scope){ caller, symbol_of(die), number_of(die, DW_AT_call_file),
				number_of(die, DW_AT_call_line) };
	return scope;
}

/*
 * One pass serves all addresses, of which the evaluation loop has thousands, among as many inlined calls.
 * dwarf_getscopes() would make a pass for each, and fail wherever the linker inlined across units.
 */
static void find_scopes(struct dwarf_reader *reader, Dwarf_Die *parent, uint32_t scope, unsigned nesting)
{
	Dwarf_Die die;

	if (nesting > MAX_NESTING || dwarf_child(parent, &die) != 0)
		return;

	do {
		uint32_t inner;

		switch (dwarf_tag(&die)) {
		case DW_TAG_subprogram:
			/* Nested functions, such as lambdas, lie outside the code of the one that holds them. */
			dwarf_file_step(reader->file);
			find_scopes(reader, &die, claim_addresses(reader, &die, 0), nesting + 1);
			break;
		case DW_TAG_inlined_subroutine:
			inner = scope ? claim_addresses(reader, &die, scope) : 0;
			if (inner)
				find_scopes(reader, &die, inner, nesting + 1);
			break;
		case DW_TAG_lexical_block: /* whose own ranges may be missing, or leave out those of its calls */
		case DW_TAG_namespace:
		case DW_TAG_module:
		case DW_TAG_class_type:
		case DW_TAG_structure_type:
			find_scopes(reader, &die, scope, nesting + 1);
			break;
		default:
			break;
		}
	} while (dwarf_siblingof(&die, &die) == 0);
}

static void enter_unit(struct dwarf_reader *reader, Dwarf_Die unit)
{
	reader->unit = unit;
	reader->scopes.count = 1;
	memset(reader->innermost, 0, reader->count * sizeof(*reader->innermost));
	find_scopes(reader, &unit, 0, 0);
	line_table_read(&reader->lines, &reader->file->sections, number_of(&unit, DW_AT_stmt_list),
			reader->addresses, reader->count, reader->rows);
}

static void add_function(struct dwarf_reader *reader, const char *symbol, Dwarf_Word file, Dwarf_Word line,
			 struct chain *chain)
{
	struct buffer *path = &chain->paths[chain->length];

	buffer_truncate(path, 0);
	line_table_append_path(&reader->lines, file, text_of(&reader->unit, DW_AT_comp_dir), path);
	chain->functions[chain->length++] = (struct symbol){
		.name = symbol,
		.file = path->failed ? "" : buffer_text(path),
		.line = line == ABSENT ? 0 : line,
	};
}

static void describe(struct dwarf_reader *reader, size_t index, struct chain *chain)
{
	const struct line_row *row = &reader->rows[index];
	const struct scope *scopes[MAX_NESTING + 1];
	const char *symbol = "";
	size_t left = 0;

	dwarf_file_step(reader->file);
	for (uint32_t scope = reader->innermost[index]; scope; scope = scopes[left++]->caller)
		scopes[left] = &reader->scopes.items[scope];

	chain->length = 0;
	if (left)
		symbol = scopes[--left]->symbol;
	while (left) {
		const struct scope *call = scopes[--left];

		add_function(reader, symbol, call->call_file, call->call_line, chain);
		symbol = call->symbol;
		if (chain->length == MAX_INLINE_DEPTH || !symbol[0])
			return;
	}
	add_function(reader, symbol, row->found ? row->file : ABSENT, row->line, chain);
}

static void chain_clear(struct chain *chain)
{
	for (size_t i = 0; i < MAX_INLINE_DEPTH; i++)
		buffer_clear(&chain->paths[i]);
}

/* A unit's cold code lies apart, so going by address alone would read each unit several times. */
static int report_by_unit(struct dwarf_reader *reader, symbol_callback callback, void *context)
{
	_cleanup_(chain_clear) struct chain chain = {};
	Dwarf_Die *pending = reader->pending;
	int r = 0;

	for (size_t i = 0; i < reader->count && r >= 0; i++) {
		pending[i] = find_unit(reader, reader->addresses[i]);
		if (!pending[i].addr)
			r = callback(context, i, chain.functions, 0);
	}

	for (size_t first = 0; first < reader->count && r >= 0; first++) {
		if (!pending[first].addr)
			continue;

		enter_unit(reader, pending[first]);
		for (size_t i = first; i < reader->count && r >= 0; i++) {
			if (pending[i].addr != reader->unit.addr)
				continue;

			pending[i].addr = NULL;
			describe(reader, i, &chain);
			r = callback(context, i, chain.functions, chain.length);
		}
	}
	return MIN(r, 0);
}

static void dwarf_reader_clear(struct dwarf_reader *reader)
{
	array_clear(&reader->units);
	free(reader->rows);
	free(reader->innermost);
	free(reader->pending);
	array_clear(&reader->scopes);
	line_table_clear(&reader->lines);
}

int dwarf_inlines_find(struct dwarf_file *file, const uint64_t *addresses, size_t count,
		       symbol_callback callback, void *context)
{
	_cleanup_(dwarf_reader_clear) struct dwarf_reader reader = {
		.file = file,
		.addresses = addresses,
		.count = count,
		.rows = calloc(count, sizeof(*reader.rows)),
		.innermost = calloc(count, sizeof(*reader.innermost)),
		.pending = calloc(count, sizeof(*reader.pending)),
	};

	if (!reader.rows || !reader.innermost || !reader.pending)
		return -ENOMEM;
	return list_units(&reader) ?: report_by_unit(&reader, callback, context);
}
