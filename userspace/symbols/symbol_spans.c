#include "symbols/symbol_spans.h"

#include <string.h>

#include "base/intern.h"
#include "elf/elf_symbols.h"
#include "symbols/address_list.h"
#include "symbols/demangle.h"

#define MAX_ALIASES 16

struct span {
	uint64_t first, last;
	uint64_t function_start;
	const char *name; /* NULL in a gap */
};

struct symbol_spans {
	struct memo memo;
	ARRAY(struct span) spans; /* sorted and disjoint */
	struct intern names;
};

/* What one pass has found so far for one address. */
struct match {
	uint64_t first, last;
	struct elf_symbol symbol; /* none while its size is 0 */
	unsigned aliases;
};

struct pass {
	const struct elf_image *image;
	const uint64_t *addresses;
	struct match *matches;
	size_t count;
	size_t budget;
};

/* Of several names for the same code, the one that callers use: "malloc", not "__GI___libc_malloc". */
static bool is_better_alias(const struct pass *pass, const struct match *match,
			    const struct elf_symbol *symbol)
{
	char name[MAX_SYMBOL_SIZE], rival[MAX_SYMBOL_SIZE];
	int order;

	if ((symbol->binding == STB_LOCAL) != (match->symbol.binding == STB_LOCAL))
		return symbol->binding != STB_LOCAL;

	elf_symbol_read_name(pass->image, symbol, name, sizeof(name));
	elf_symbol_read_name(pass->image, &match->symbol, rival, sizeof(rival));
	order = IN_TURN(COMPARE(strspn(name, "_"), strspn(rival, "_")), COMPARE(strlen(name), strlen(rival)),
			strcmp(name, rival));
	return name[0] && order < 0;
}

/* Where extents nest, the innermost wins. */
static void offer(const struct pass *pass, struct match *match, const struct elf_symbol *symbol)
{
	int nesting = IN_TURN(COMPARE(symbol->address, match->symbol.address),
			      COMPARE(match->symbol.size, symbol->size));
	int order = match->symbol.size ? nesting : 1;

	if (order > 0)
		match->aliases = 0;
	else if (order < 0 || ++match->aliases > MAX_ALIASES || !is_better_alias(pass, match, symbol))
		return;

	match->symbol = *symbol;
}

/* Narrows the spans on both sides of a symbol's start or end, and returns the first address from there on. */
static size_t note_boundary(struct pass *pass, uint64_t boundary)
{
	size_t next = address_list_search(pass->addresses, pass->count, boundary);

	if (next < pass->count)
		pass->matches[next].first = MAX(pass->matches[next].first, boundary);
	if (next > 0)
		pass->matches[next - 1].last = MIN(pass->matches[next - 1].last, boundary - 1);
	return next;
}

static bool is_code(const struct elf_symbol *symbol)
{
	return (symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC || symbol->type == STT_NOTYPE) &&
	       symbol->address + symbol->size > symbol->address;
}

static void scan_table(struct pass *pass, const char *table)
{
	struct elf_symbols symbols;
	struct elf_symbol symbol;

	if (!elf_symbols_open(&symbols, pass->image, table))
		return;

	while (elf_symbols_next(&symbols, &symbol)) {
		size_t end;

		if (!is_code(&symbol))
			continue;

		end = note_boundary(pass, symbol.address + symbol.size);
		for (size_t i = note_boundary(pass, symbol.address); i < end && pass->budget;
		     i++, pass->budget--)
			offer(pass, &pass->matches[i], &symbol);
	}
}

static void scan(struct pass *pass)
{
	struct match *matches = pass->matches;

	for (size_t i = 0; i < pass->count; i++)
		matches[i].last = UINT64_MAX;
	scan_table(pass, ".symtab");
	scan_table(pass, ".dynsym");

	/* Each boundary was told only to its two neighbours. */
	for (size_t i = 1; i < pass->count; i++)
		matches[i].first = MAX(matches[i].first, matches[i - 1].first);
	for (size_t i = pass->count - 1; i > 0; i--)
		matches[i - 1].last = MIN(matches[i - 1].last, matches[i].last);
}

static int add_span(struct symbol_spans *known, const struct elf_image *image,
		    struct demangle_options demangling, const struct match *match)
{
	struct span span = { match->first, match->last, match->symbol.address, NULL };
	char symbol[MAX_SYMBOL_SIZE] = "";

	if (match->symbol.size)
		elf_symbol_read_name(image, &match->symbol, symbol, sizeof(symbol));
	if (symbol[0]) {
		_cleanup_(buffer_clear) struct buffer name = {};
		uint32_t id;

		demangle(symbol, demangling, &name);
		if (buffer_status(&name) < 0 || intern_add_text(&known->names, buffer_text(&name), &id) < 0)
			return -ENOMEM;
		span.name = intern_key(&known->names, id);
	}
	return array_push(&known->spans, span);
}

static int compare_spans(const void *a, const void *b)
{
	const struct span *left = a, *right = b;

	return COMPARE(left->first, right->first);
}

static int learn(struct symbol_spans *known, const struct elf_image *image,
		 struct demangle_options demangling, const uint64_t *addresses, size_t count)
{
	_cleanup_free_ struct match *matches = calloc(count, sizeof(*matches));
	int r = 0;

	if (!matches)
		return -ENOMEM;

	scan(&(struct pass){ image, addresses, matches, count, MAX_ADDRESS_MATCHES });
	for (size_t i = 0; i < count && r == 0; i++)
		if (i == 0 || matches[i].first != matches[i - 1].first)
			r = add_span(known, image, demangling, &matches[i]);

	array_sort(&known->spans, compare_spans);
	known->memo.bytes = known->spans.capacity * sizeof(struct span) + known->names.bytes;
	return r;
}

static int compare_address_to_span(const void *key, const void *item)
{
	const uint64_t *address = key;
	const struct span *span = item;

	return (*address > span->last) - (*address < span->first);
}

static const struct span *find_span(const struct symbol_spans *known, uint64_t address)
{
	if (!known->spans.count)
		return NULL;
	return bsearch(&address, known->spans.items, known->spans.count, sizeof(struct span),
		       compare_address_to_span);
}

static void symbol_spans_clear(struct memo *memo)
{
	struct symbol_spans *known = (struct symbol_spans *)memo;

	array_clear(&known->spans);
	intern_clear(&known->names);
}

static const struct memo_type symbol_spans_type = {
	.slot = MEMO_SYMBOL_SPANS,
	.size = sizeof(struct symbol_spans),
	.clear = symbol_spans_clear,
};

int symbol_spans_resolve(struct object_file *file, struct demangle_options demangling,
			 const uint64_t *addresses, size_t count, struct symbol *symbols)
{
	struct symbol_spans *known = object_file_memo(file, &symbol_spans_type);
	_cleanup_(array_clear) ARRAY(uint64_t) unknown = {};

	if (!known)
		return -ENOMEM;

	for (size_t i = 0; i < count; i++)
		if (!symbols[i].name && !find_span(known, addresses[i]) &&
		    array_push(&unknown, addresses[i]) < 0)
			return -ENOMEM;

	/* What was learnt before a file was rewritten stays true of the code that was mapped. */
	if (unknown.count && object_file_intact(file) &&
	    learn(known, &file->image, demangling, unknown.items, unknown.count) < 0)
		return -ENOMEM;

	for (size_t i = 0; i < count; i++) {
		const struct span *span = symbols[i].name ? NULL : find_span(known, addresses[i]);

		if (span && span->name) {
			symbols[i].name = span->name;
			symbols[i].start = span->function_start;
		}
	}
	return 0;
}
