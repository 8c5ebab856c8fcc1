#include "symbols/function_symbols.h"

#include <string.h>

#include "elf/elf_symbols.h"
#include "symbols/address_list.h"

static void copy_without_version(const struct elf_symbol *symbol, char name[MAX_SYMBOL_SIZE])
{
	snprintf(name, MAX_SYMBOL_SIZE, "%.*s", MAX_SYMBOL_SIZE - 1, symbol->name);
	name[strcspn(name, "@")] = '\0';
}

/* Of several names for the same code, the one that callers use: "malloc", not "__GI___libc_malloc". */
static bool is_better_alias(const struct elf_symbol *symbol, const struct elf_symbol *best)
{
	char name[MAX_SYMBOL_SIZE], rival[MAX_SYMBOL_SIZE];

	if ((symbol->binding == STB_LOCAL) != (best->binding == STB_LOCAL))
		return symbol->binding != STB_LOCAL;

	copy_without_version(symbol, name);
	copy_without_version(best, rival);
	return name[0] && IN_TURN(COMPARE(strspn(name, "_"), strspn(rival, "_")),
				  COMPARE(strlen(name), strlen(rival)), strcmp(name, rival)) < 0;
}

/* Where extents nest, the innermost wins. */
static bool is_better(struct elf_view *view, const struct elf_symbol *symbol, const struct elf_symbol *best)
{
	int nesting = COMPARE(symbol->address, best->address) ?: COMPARE(best->size, symbol->size);

	if (!best->name || nesting)
		return !best->name || nesting > 0;

	elf_view_step(view);
	return is_better_alias(symbol, best);
}

static void match_table(struct elf_view *view, const char *table, const uint64_t *addresses, size_t count,
			struct elf_symbol *matches)
{
	size_t budget = MAX_ADDRESS_MATCHES;
	struct elf_symbols symbols;
	struct elf_symbol symbol;

	if (!elf_symbols_start(&symbols, view, table))
		return;

	while (budget && elf_symbols_next(&symbols, &symbol)) {
		if (symbol.type != STT_FUNC && symbol.type != STT_GNU_IFUNC && symbol.type != STT_NOTYPE)
			continue;

		for (size_t i = address_list_search(addresses, count, symbol.address);
		     i < count && addresses[i] < symbol.address + symbol.size && budget; i++, budget--)
			if (is_better(view, &symbol, &matches[i]))
				matches[i] = symbol;
	}
}

static int set_name(struct symbol *symbol, const struct elf_symbol *match, struct demangle_options demangling,
		    struct intern *names)
{
	_cleanup_(buffer_clear) struct buffer name = {};
	char mangled[MAX_SYMBOL_SIZE];
	uint32_t id;

	copy_without_version(match, mangled);
	if (!mangled[0])
		return 0;

	demangle(mangled, demangling, &name);
	if (buffer_status(&name) < 0 || intern_add_text(names, buffer_text(&name), &id) < 0)
		return -ENOMEM;

	*symbol = (struct symbol){ .name = intern_key(names, id), .start = match->address };
	return 0;
}

int function_symbols_find(const struct elf_image *image, struct demangle_options demangling,
			  const uint64_t *addresses, size_t count, struct symbol *symbols,
			  struct intern *names)
{
	_cleanup_(elf_view_close) struct elf_view view = elf_view_map(image->fd);
	_cleanup_free_ struct elf_symbol *matches = calloc(count, sizeof(*matches));
	int r = 0;

	if (!matches)
		return -ENOMEM;

	match_table(&view, ".symtab", addresses, count, matches);
	match_table(&view, ".dynsym", addresses, count, matches);
	for (size_t i = 0; i < count && r == 0; i++) {
		if (symbols[i].name || !matches[i].name)
			continue;

		elf_view_step(&view);
		r = set_name(&symbols[i], &matches[i], demangling, names);
	}
	return r;
}
