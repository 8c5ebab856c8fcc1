#include "symbols/symbols.h"

#include "symbols/function_symbols.h"
#include "symbols/go_symbols.h"
#include "symbols/source_lines.h"
#include "unwind/unwind_rules.h"

static bool all_named(const struct symbol *symbols, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!symbols[i].name)
			return false;
	return true;
}

static int name_functions(struct object_file *file, struct object_file *debug,
			  const struct symbol_options *options, const uint64_t *addresses, size_t count,
			  struct symbol *symbols, struct intern *names)
{
	_cleanup_(object_file_unrefp) struct object_file *embedded = debug ? NULL : debug_file_embedded(file);
	struct demangle_options demangling = { options->search.path, options->keep_mangled };
	struct object_file *sources[] = { debug, file, embedded };
	/* It goes first, so that a Go function has the same name whether or not its file is stripped. */
	int r = go_symbols_find(&file->image, options->names_only, addresses, count, symbols, names);

	for (size_t i = 0; i < ARRAY_SIZE(sources) && r == 0 && !all_named(symbols, count); i++)
		if (sources[i])
			r = function_symbols_find(sources[i], demangling, addresses, count, symbols, names);
	return r;
}

static int find_unnamed_starts(struct object_file *file, const uint64_t *addresses, size_t count,
			       struct symbol *symbols)
{
	_cleanup_free_ uint64_t *unnamed = calloc(count, sizeof(*unnamed));
	_cleanup_free_ uint64_t *starts = calloc(count, sizeof(*starts));
	size_t found = 0;

	if (!unnamed || !starts)
		return -ENOMEM;

	for (size_t i = 0; i < count; i++)
		if (!symbols[i].name)
			unnamed[found++] = addresses[i];
	if (unwind_rules_find_starts(file, unnamed, found, starts) < 0)
		return -ENOMEM;

	for (size_t i = 0, next = 0; i < count; i++)
		if (!symbols[i].name)
			symbols[i].start = starts[next++];
	return 0;
}

int symbols_resolve(struct object_file *file, const struct symbol_options *options, const uint64_t *addresses,
		    size_t count, symbol_callback callback, void *context)
{
	_cleanup_(object_file_unrefp) struct object_file *debug = NULL;
	_cleanup_free_ struct symbol *symbols = NULL;
	_cleanup_(intern_clear) struct intern names = {};
	struct object_file *dwarf = file;
	int r;

	if (!count)
		return 0;

	symbols = calloc(count, sizeof(*symbols));
	if (!symbols)
		return -ENOMEM;

	debug = debug_file_find(file, &options->search);
	r = IN_TURN(name_functions(file, debug, options, addresses, count, symbols, &names),
		    find_unnamed_starts(file, addresses, count, symbols));
	if (r < 0)
		return r;

	if (!options->names_only) {
		r = source_lines_learn(dwarf, options, addresses, count);
		if (r == 0 && debug)
			r = source_lines_learn(dwarf = debug, options, addresses, count);
	}

	for (size_t i = 0; i < count && r >= 0; i++) {
		struct symbol chain[MAX_INLINE_DEPTH];
		size_t length = source_lines_get(dwarf, addresses[i], chain);

		if (!length)
			chain[length++] = symbols[i];
		chain[0].name = symbols[i].name ?: chain[0].name;
		for (size_t j = 0; j < length; j++)
			chain[j].start = symbols[i].start;
		r = callback(context, i, chain, length);
	}
	return MIN(r, 0);
}
