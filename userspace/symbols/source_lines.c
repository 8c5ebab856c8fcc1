#include "symbols/source_lines.h"

#include "base/clock.h"
#include "base/intern.h"
#include "elf/debug_file.h"
#include "symbols/cython.h"
#include "symbols/demangle.h"
#include "symbols/dwarf_indexer.h"
#include "symbols/mypyc.h"

/*
 * CPU time for all files between two trims. One whose index is too large to keep is read again for new addresses,
 * so a file gets as much at first, and after that a thousandth of the time that passes.
 */
#define MAX_DWARF_TIME NS_PER_SECOND
#define DWARF_TIME_DIVISOR 1000
#define ANSWERS_PER_CHECK 64

#define MAX_MEMO_SIZE ((size_t)8 << 20)
/* While the index can give them again. */
#define MAX_SPARE_ANSWERS ((size_t)384 << 10)

struct position {
	uint32_t name, file; /* in `texts` */
	uint32_t line;
};

struct source_lines {
	struct memo memo;
	bool usable;
	bool outlived_index; /* some answers may be of units that it has no more */
	bool lacks_supplement; /* some may lack the names that are in it */
	uint64_t first_use, time_spent;

	struct intern addresses; /* each with the number of its chain */
	struct intern chains; /* arrays of struct position */
	struct intern texts;
};

struct index_memo {
	struct memo memo;
	struct line_index index;
};

/* One question. */
struct reading {
	struct source_lines *lines;
	struct line_index *index;
	struct object_file *file;
	const struct symbol_options *options;
	ARRAY(uint64_t) unknown;
	struct buffer name;
	uint64_t deadline; /* in CPU time */
};

static void source_lines_clear(struct memo *memo)
{
	struct source_lines *lines = (struct source_lines *)memo;

	intern_clear(&lines->addresses);
	intern_clear(&lines->chains);
	intern_clear(&lines->texts);
	memo->bytes = 0;
}

static const struct memo_type source_lines_type = {
	.slot = MEMO_SOURCE_LINES,
	.size = sizeof(struct source_lines),
	.clear = source_lines_clear,
};

static void index_memo_clear(struct memo *memo)
{
	line_index_clear(&((struct index_memo *)memo)->index);
}

static const struct memo_type index_memo_type = {
	.slot = MEMO_LINE_INDEX,
	.size = sizeof(struct index_memo),
	.clear = index_memo_clear,
};

static void reading_clear(struct reading *reading)
{
	array_clear(&reading->unknown);
	buffer_clear(&reading->name);
}

static uint64_t cpu_time(void)
{
	return clock_now(CLOCK_THREAD_CPUTIME_ID);
}

static int add_chain(void *context, size_t index, const struct symbol *functions, size_t count)
{
	struct reading *reading = context;
	const struct demangle_options demangling = { reading->options->search.path,
						     reading->options->keep_mangled };
	struct source_lines *lines = reading->lines;
	struct position chain[MAX_INLINE_DEPTH];
	struct buffer *name = &reading->name;
	uint32_t chain_id, address_id;
	size_t length = 0;

	for (const struct symbol *function = functions; function < functions + count; function++) {
		struct position position = { .line = function->line };

		buffer_truncate(name, 0);
		demangle(function->name, demangling, name);
		if (buffer_status(name) < 0 ||
		    intern_add_text(&lines->texts, buffer_text(name), &position.name) < 0 ||
		    intern_add_text(&lines->texts, function->file, &position.file) < 0)
			return -ENOMEM;

		/* A Cython or mypyc function and the wrapper that it was inlined into are one in the source. */
		if (length && chain[length - 1].name == position.name &&
		    (cython_is_symbol(function->name) || mypyc_is_symbol(function->name)))
			length--;
		chain[length++] = position;
	}

	if (intern_add(&lines->chains, chain, length * sizeof(*chain), &chain_id) < 0 ||
	    intern_add(&lines->addresses, &reading->unknown.items[index], sizeof(uint64_t), &address_id) < 0)
		return -ENOMEM;

	*(uint32_t *)intern_value(&lines->addresses, address_id) = chain_id;
	lines->memo.bytes = lines->addresses.bytes + lines->chains.bytes + lines->texts.bytes;
	if (lines->memo.bytes >= MAX_MEMO_SIZE)
		return -EDQUOT;
	return address_id % ANSWERS_PER_CHECK == 0 && cpu_time() > reading->deadline ? -EDQUOT : 0;
}

static void leave_out_known(struct reading *reading)
{
	size_t left = 0;
	uint32_t id;

	ARRAY_FOREACH(address, &reading->unknown)
		if (!intern_find(&reading->lines->addresses, address, sizeof(*address), &id))
			reading->unknown.items[left++] = *address;
	reading->unknown.count = left;
}

static int ask_index(struct reading *reading)
{
	int r = line_index_find(reading->index, reading->unknown.items, reading->unknown.count, add_chain,
				reading);

	leave_out_known(reading);
	return r;
}

static int read_dwarf(struct reading *reading, uint64_t deadline)
{
	struct object_file *file = reading->file;
	_cleanup_(object_file_unrefp) struct object_file *supplement =
		debug_file_supplement(file, &reading->options->search);
	_cleanup_(dwarf_file_close) struct dwarf_file dwarf = {};
	const struct index_request request = { reading->unknown.items, reading->unknown.count,
					       reading->options->is_last, INDEX_BUDGET, deadline };

	file->cache->dwarf_readings++;
	reading->lines->lacks_supplement |=
		!supplement && elf_image_has_data(&file->image, ".gnu_debugaltlink");
	if (!dwarf_file_open(&dwarf, &file->image, supplement ? &supplement->image : NULL))
		return -EBADMSG;
	return dwarf_index_units(&dwarf, reading->index, &request);
}

/* Reads more units, if there is time, and takes their answers. */
static int extend_index(struct reading *reading)
{
	struct source_lines *lines = reading->lines;
	uint64_t allowed =
		MAX_DWARF_TIME + (clock_now(CLOCK_MONOTONIC) - lines->first_use) / DWARF_TIME_DIVISOR;
	uint64_t started = cpu_time();
	int r;

	if (started >= reading->deadline || lines->time_spent >= allowed)
		return -EDQUOT;

	lines->outlived_index |= !reading->index->is_listed && intern_count(&lines->addresses);
	r = read_dwarf(reading, MIN(reading->deadline, started + allowed - lines->time_spent));
	lines->time_spent += cpu_time() - started;
	if (r < 0) {
		lines->usable = r == -ENOMEM;
		return r;
	}

	r = ask_index(reading);
	if (reading->options->is_last || line_index_size(reading->index) > INDEX_BUDGET)
		line_index_clear(reading->index);
	return r;
}

static int learn(struct reading *reading)
{
	struct object_cache *cache = reading->file->cache;
	uint64_t started;
	int r;

	if (!reading->unknown.count || cache->dwarf_time >= MAX_DWARF_TIME ||
	    reading->lines->memo.bytes >= MAX_MEMO_SIZE)
		return 0;

	started = cpu_time();
	reading->deadline = started + MAX_DWARF_TIME - cache->dwarf_time;
	r = ask_index(reading);
	while (r == 0 && reading->unknown.count)
		r = extend_index(reading);
	cache->dwarf_time += cpu_time() - started;
	return r == -ENOMEM ? r : 0;
}

/* It may be installed later than the file, or a server may have had no time for it. */
static void forget_if_supplement_came(struct reading *reading)
{
	_cleanup_(object_file_unrefp) struct object_file *supplement = NULL;
	struct source_lines *lines = reading->lines;

	if (lines->lacks_supplement)
		supplement = debug_file_supplement(reading->file, &reading->options->search);
	if (!supplement)
		return;

	source_lines_clear(&lines->memo);
	line_index_clear(reading->index);
	lines->lacks_supplement = lines->outlived_index = false;
}

int source_lines_learn(struct object_file *file, const struct symbol_options *options,
		       const uint64_t *addresses, size_t count)
{
	_cleanup_(reading_clear) struct reading reading = { .file = file, .options = options };
	struct source_lines *lines = object_file_memo(file, &source_lines_type);
	struct index_memo *kept;
	int r;

	if (!lines)
		return -ENOMEM;
	if (!lines->first_use) {
		lines->first_use = clock_now(CLOCK_MONOTONIC);
		lines->usable = elf_image_has_data(&file->image, ".debug_info");
		lines->addresses.value_size = sizeof(uint32_t);
	}
	if (!lines->usable)
		return intern_count(&lines->addresses) > 0;

	kept = object_file_memo(file, &index_memo_type);
	if (!kept || array_reserve(&reading.unknown, count) < 0)
		return -ENOMEM;
	if (lines->memo.bytes > MAX_SPARE_ANSWERS && kept->index.is_listed && !lines->outlived_index &&
	    file->cache->dwarf_time < MAX_DWARF_TIME / 2)
		source_lines_clear(&lines->memo);

	reading.lines = lines;
	reading.index = &kept->index;
	forget_if_supplement_came(&reading);
	memcpy(reading.unknown.items, addresses, count * sizeof(*addresses));
	reading.unknown.count = count;
	leave_out_known(&reading);
	r = learn(&reading);
	kept->memo.bytes = line_index_size(&kept->index);
	return r ?: intern_count(&lines->addresses) > 0;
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
