#include "symbols/source_lines.h"

#include "base/clock.h"
#include "base/intern.h"
#include "elf/debug_file.h"
#include "symbols/cython.h"
#include "symbols/demangle.h"
#include "symbols/dwarf_inlines.h"
#include "symbols/mypyc.h"

/*
 * CPU time for all files between two trims. Code that runs for days keeps showing new addresses, so one
 * file gets as much at first, and after that a thousandth of the time that passes.
 */
#define MAX_DWARF_TIME NS_PER_SECOND
#define DWARF_TIME_DIVISOR 1000

#define MAX_MEMO_SIZE ((size_t)8 << 20)

struct position {
	uint32_t name, file; /* in `texts` */
	uint32_t line;
};

struct source_lines {
	struct memo memo;
	bool usable;
	uint64_t first_use, time_spent;

	struct intern addresses; /* each with the number of its chain */
	struct intern chains; /* arrays of struct position */
	struct intern texts;
};

/* One question to libdw. */
struct reading {
	struct source_lines *lines;
	const struct object_cache *cache;
	struct demangle_options demangling;
	const uint64_t *addresses;
	uint64_t started; /* in CPU time */
};

static void source_lines_clear(struct memo *memo)
{
	struct source_lines *lines = (struct source_lines *)memo;

	intern_clear(&lines->addresses);
	intern_clear(&lines->chains);
	intern_clear(&lines->texts);
}

static const struct memo_type source_lines_type = {
	.slot = MEMO_SOURCE_LINES,
	.size = sizeof(struct source_lines),
	.clear = source_lines_clear,
};

static bool has_room(const struct source_lines *lines, const struct object_cache *cache, uint64_t more_time)
{
	uint64_t earned = (clock_now(CLOCK_MONOTONIC) - lines->first_use) / DWARF_TIME_DIVISOR;

	return lines->memo.bytes < MAX_MEMO_SIZE && cache->dwarf_time + more_time < MAX_DWARF_TIME &&
	       lines->time_spent + more_time < MAX_DWARF_TIME + earned;
}

static uint64_t time_taken(const struct reading *reading)
{
	return clock_now(CLOCK_THREAD_CPUTIME_ID) - reading->started;
}

static int add_chain(void *context, size_t index, const struct symbol *functions, size_t count)
{
	_cleanup_(buffer_clear) struct buffer name = {};
	struct position chain[MAX_INLINE_DEPTH];
	const struct reading *reading = context;
	struct source_lines *lines = reading->lines;
	uint32_t chain_id, address_id;
	size_t length = 0;

	for (const struct symbol *function = functions; function < functions + count; function++) {
		struct position position = { .line = function->line };

		buffer_truncate(&name, 0);
		demangle(function->name, reading->demangling, &name);
		if (buffer_status(&name) < 0 ||
		    intern_add_text(&lines->texts, buffer_text(&name), &position.name) < 0 ||
		    intern_add_text(&lines->texts, function->file, &position.file) < 0)
			return -ENOMEM;

		/* A Cython or mypyc function and the wrapper that it was inlined into are one in the source. */
		if (length && chain[length - 1].name == position.name &&
		    (cython_is_symbol(function->name) || mypyc_is_symbol(function->name)))
			length--;
		chain[length++] = position;
	}

	if (intern_add(&lines->chains, chain, length * sizeof(*chain), &chain_id) < 0 ||
	    intern_add(&lines->addresses, &reading->addresses[index], sizeof(uint64_t), &address_id) < 0)
		return -ENOMEM;

	*(uint32_t *)intern_value(&lines->addresses, address_id) = chain_id;
	lines->memo.bytes = lines->addresses.bytes + lines->chains.bytes + lines->texts.bytes;
	return has_room(lines, reading->cache, time_taken(reading)) ? 0 : -EDQUOT;
}

static int learn(struct source_lines *lines, struct object_file *file, const struct symbol_options *options,
		 const uint64_t *addresses, size_t count)
{
	_cleanup_(object_file_unrefp) struct object_file *supplement =
		debug_file_supplement(file, &options->search);
	_cleanup_(dwarf_file_close) struct dwarf_file dwarf = {};
	struct reading reading = {
		.lines = lines,
		.cache = file->cache,
		.demangling = { options->search.path, options->keep_mangled },
		.addresses = addresses,
		.started = clock_now(CLOCK_THREAD_CPUTIME_ID),
	};
	uint64_t time;
	int r;

	lines->usable = dwarf_file_open(&dwarf, &file->image, supplement ? &supplement->image : NULL);
	r = lines->usable ? dwarf_inlines_find(&dwarf, addresses, count, add_chain, &reading) : 0;

	time = time_taken(&reading);
	lines->time_spent += time;
	file->cache->dwarf_time += time;
	return r == -EDQUOT ? 0 : r;
}

int source_lines_learn(struct object_file *file, const struct symbol_options *options,
		       const uint64_t *addresses, size_t count)
{
	struct source_lines *lines = object_file_memo(file, &source_lines_type);
	_cleanup_(array_clear) ARRAY(uint64_t) unknown = {};
	uint32_t id;

	if (!lines)
		return -ENOMEM;
	if (!lines->first_use) {
		lines->first_use = clock_now(CLOCK_MONOTONIC);
		lines->usable = elf_image_has_data(&file->image, ".debug_info");
		lines->addresses.value_size = sizeof(uint32_t);
	}

	for (size_t i = 0; lines->usable && i < count; i++)
		if (!intern_find(&lines->addresses, &addresses[i], sizeof(*addresses), &id) &&
		    array_push(&unknown, addresses[i]) < 0)
			return -ENOMEM;

	if (unknown.count && has_room(lines, file->cache, 0) &&
	    learn(lines, file, options, unknown.items, unknown.count) < 0)
		return -ENOMEM;
	return intern_count(&lines->addresses) > 0;
}

static const char *text_or_null(const struct source_lines *lines, uint32_t id)
{
	return intern_key_size(&lines->texts, id) ? intern_key(&lines->texts, id) : NULL;
}

size_t source_lines_get(struct object_file *file, uint64_t address, struct symbol chain[MAX_INLINE_DEPTH])
{
	const struct source_lines *lines = object_file_memo(file, &source_lines_type);
	const struct position *positions;
	size_t length;
	uint32_t id;

	if (!lines || !intern_find(&lines->addresses, &address, sizeof(address), &id))
		return 0;

	id = *(const uint32_t *)intern_value(&lines->addresses, id);
	positions = intern_key(&lines->chains, id);
	length = intern_key_size(&lines->chains, id) / sizeof(*positions);
	for (size_t i = 0; i < length; i++)
		chain[i] = (struct symbol){
			.name = text_or_null(lines, positions[i].name),
			.file = text_or_null(lines, positions[i].file),
			.line = positions[i].line,
		};
	return length;
}
