#include "unwind/bare_code.h"

#include "elf/elf_symbols.h"
#include "unwind/cfi_table.h"
#include "unwind/machine.h"

/* How far before the page a function without a symbol may start. */
#define MIN_LOOK_BACK UINT64_C(1024)
#define MAX_LOOK_BACK (UINT64_C(64) << 10)

static bool is_padding(const struct machine *machine, char byte)
{
	return strchr(machine->padding, byte);
}

/* In the page's first `size` bytes. The padding between functions is not worth a pass over the symbols. */
static bool has_bare_code(const struct code_page *page, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (code_page_is_guessed(page, page->start + i) &&
		    !is_padding(page->machine, page->code[CODE_PAGE_MARGIN + i]))
			return true;
	return false;
}

static int paint_symbol(struct code_page *page, const struct elf_symbol *symbol)
{
	if (!code_page_is_guessed(page, MAX(symbol->address, page->start)))
		return 0;

	/* NAME.cold holds a function's unlikely blocks, and is entered with the frame in place. */
	return code_flow_paint(page, symbol->address, symbol->size, strstr(symbol->name, ".cold"));
}

static int paint_symbols(struct code_page *page, const char *table)
{
	_cleanup_(elf_view_close) struct elf_view view = elf_view_map(page->file->image.fd);
	struct elf_symbol symbol, before = {};
	struct elf_symbols symbols;
	int r = 0;

	if (!elf_symbols_start(&symbols, &view, table))
		return 0;

	while (r == 0 && code_flow_has_budget(page) && elf_symbols_next(&symbols, &symbol)) {
		if (symbol.type != STT_FUNC || symbol.address >= page->end)
			continue;
		if (symbol.address >= page->start)
			r = paint_symbol(page, &symbol);
		else if (symbol.address > before.address)
			before = symbol;
	}
	return r == 0 && before.address ? paint_symbol(page, &before) : r;
}

/* Code that reaches into the page begins in its segment, and after any code that has unwind data. */
static uint64_t find_lowest_start(struct code_page *page)
{
	uint64_t lowest = page->start - MIN(page->start, MAX_LOOK_BACK);
	struct cfi_table table;
	struct fde fde;

	ARRAY_FOREACH(segment, &page->file->image.segments)
		if (segment->type == PT_LOAD && (segment->flags & PF_X) && segment->address < page->end)
			lowest = MAX(lowest, segment->address);

	if (cfi_table_open(&table, page->file, CFI_EH_FRAME) == 0 && table.count) {
		cfi_table_get(&table, cfi_table_search(&table, page->start), &fde);
		if (fde.start <= page->start)
			lowest = MAX(lowest, MIN(fde.end, page->start));
	}
	return lowest;
}

/*
 * A function is suspected after each return, and after code that has rules. A place in the middle of one
 * fails the test of returning with the stack as it was found, unless the rule for an entry holds there too.
 */
static int paint_suspects(struct code_page *page, uint64_t start, uint64_t end, bool at_boundary)
{
	const struct machine *machine = page->machine;
	const char *expected = machine->return_code;
	uint64_t boundary = at_boundary ? start : 0; /* or 0, while in code */
	struct reader reader;
	struct extent extent;
	int r = 0;

	if (!elf_image_locate(&page->file->image, start, &extent))
		return 0;

	reader_init(&reader, page->file->image.fd, extent);
	for (uint64_t at = start; at < end && r == 0 && reader_has_more(&reader); at++) {
		uint64_t entry = at - at % machine->entry_alignment;
		char byte = (char)reader_byte(&reader);

		if (boundary && !is_padding(machine, byte) && entry >= TAKE(boundary, 0) &&
		    code_page_is_guessed(page, MAX(entry, page->start)))
			r = code_flow_paint(page, entry, 0, true);

		expected = byte == *expected ? expected + 1 : machine->return_code;
		if (!*expected || (at >= page->start && !code_page_is_guessed(page, at))) {
			expected = machine->return_code;
			boundary = at + 1;
		}
	}
	return r;
}

/* Looks ever farther back for the function that the page starts in. */
static int paint_unnamed(struct code_page *page)
{
	uint64_t lowest = find_lowest_start(page), end = page->end;

	for (uint64_t back = MIN_LOOK_BACK;; back *= 4) {
		uint64_t start = MAX(lowest, page->start - MIN(page->start, back));
		int r = paint_suspects(page, start, end, start == lowest);

		if (r < 0 || start == lowest || !has_bare_code(page, CODE_PAGE_MARGIN))
			return r;
		end = start + MIN_LOOK_BACK;
	}
}

int bare_code_paint(struct code_page *page)
{
	int r;

	if (!page->machine->execute || !has_bare_code(page, CODE_PAGE_SIZE))
		return 0;

	r = paint_symbols(page, ".symtab") ?: paint_symbols(page, ".dynsym");
	return r == 0 && has_bare_code(page, CODE_PAGE_SIZE) ? paint_unnamed(page) : r;
}
