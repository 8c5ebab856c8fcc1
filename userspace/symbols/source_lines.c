#include "symbols/source_lines.h"

#include <string.h>

#include "base/clock.h"
#include "base/intern.h"
#include "elf/debug_file.h"
#include "symbols/cython.h"
#include "symbols/demangle.h"
#include "symbols/dwarf_file.h"

#define MAX_UNPACKED_DWARF (UINT64_C(24) << 20)
#define READER_MEMORY ((size_t)64 << 20)

/*
 * CPU time for all readers between two trims. Code that runs for days keeps showing new addresses, so one
 * file gets as much at first, and after that a thousandth of the time that passes.
 */
#define MAX_DWARF_TIME NS_PER_SECOND
#define DWARF_TIME_DIVISOR 1000
#define FORK_TIME NS_PER_MS
#define STUCK_TIME (MAX_DWARF_TIME / 3)

#define ADDRESSES_PER_REQUEST 2048
#define MAX_REPLY_SIZE ((size_t)4 << 20)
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

static bool start_reader(struct sandbox *reader, struct source_lines *lines, struct object_file *file,
			 const struct debug_search *search)
{
	_cleanup_(object_file_unrefp) struct object_file *supplement = debug_file_supplement(file, search);
	uint64_t size =
		dwarf_file_size(&file->image) + (supplement ? dwarf_file_size(&supplement->image) : 0);
	struct sandbox_job job = {
		.fds = { file->image.fd, supplement ? supplement->image.fd : -1 },
		.memory = READER_MEMORY,
		.open = dwarf_reader_open,
		.answer = dwarf_reader_answer,
	};

	lines->usable = size <= MAX_UNPACKED_DWARF;
	return lines->usable && sandbox_start(reader, &job) == 0;
}

static const char *take_text(const char **at, const char *end)
{
	const char *text = *at, *nul = memchr(text, '\0', end - text);

	*at = nul ? nul + 1 : end;
	return nul ? text : "";
}

static int add_chain(struct source_lines *lines, struct demangler *demangler, uint64_t address,
		     const char *at, const char *end)
{
	_cleanup_(buffer_clear) struct buffer name = {};
	struct position chain[MAX_INLINE_DEPTH];
	uint32_t chain_id, address_id;
	size_t length = 0;

	while (at < end && length < MAX_INLINE_DEPTH) {
		const char *symbol = take_text(&at, end), *file = take_text(&at, end);
		struct position position = { .line = strtoul(take_text(&at, end), NULL, 10) };

		buffer_truncate(&name, 0);
		demangle(symbol, demangler, &name);
		if (buffer_status(&name) < 0 ||
		    intern_add_text(&lines->texts, buffer_text(&name), &position.name) < 0 ||
		    intern_add_text(&lines->texts, file, &position.file) < 0)
			return -ENOMEM;

		/* A Cython function and the wrapper that it was inlined into are one in the source. */
		if (length && chain[length - 1].name == position.name && cython_is_symbol(symbol))
			length--;
		chain[length++] = position;
	}

	if (intern_add(&lines->chains, chain, length * sizeof(*chain), &chain_id) < 0 ||
	    intern_add(&lines->addresses, &address, sizeof(address), &address_id) < 0)
		return -ENOMEM;

	*(uint32_t *)intern_value(&lines->addresses, address_id) = chain_id;
	lines->memo.bytes = lines->addresses.bytes + lines->chains.bytes + lines->texts.bytes;
	return 0;
}

static int ask_reader(struct sandbox *reader, struct source_lines *lines, struct demangler *demangler,
		      const uint64_t *addresses, size_t count)
{
	_cleanup_(buffer_clear) struct buffer reply = {};
	size_t at = 0;
	int r;

	r = sandbox_ask(reader, addresses, count * sizeof(*addresses), MAX_REPLY_SIZE, &reply);
	for (size_t i = 0; i < count && r == 0; i++) {
		uint32_t size;

		if (reply.size - at < sizeof(size))
			return -EBADMSG;
		memcpy(&size, reply.data + at, sizeof(size));
		at += sizeof(size);
		if (reply.size - at < size)
			return -EBADMSG;

		r = add_chain(lines, demangler, addresses[i], reply.data + at, reply.data + at + size);
		at += size;
	}
	return r;
}

static bool has_room(const struct source_lines *lines, const struct object_file *file, uint64_t more_time)
{
	uint64_t earned = (clock_now(CLOCK_MONOTONIC) - lines->first_use) / DWARF_TIME_DIVISOR;

	return lines->memo.bytes < MAX_MEMO_SIZE && file->cache->dwarf_time + more_time < MAX_DWARF_TIME &&
	       lines->time_spent + more_time < MAX_DWARF_TIME + earned;
}

static int learn(struct source_lines *lines, struct object_file *file, const struct debug_search *search,
		 const uint64_t *addresses, size_t count)
{
	_cleanup_(sandbox_stop) struct sandbox reader = {};
	struct demangler demangler = { .path = search->path };
	uint64_t time = 0;
	int r = 0;

	if (!count || !has_room(lines, file, 0) || !object_file_intact(file) ||
	    !start_reader(&reader, lines, file, search))
		return 0;

	for (size_t i = 0; i < count && r == 0 && has_room(lines, file, time); i += ADDRESSES_PER_REQUEST) {
		r = ask_reader(&reader, lines, &demangler, addresses + i,
			       MIN(count - i, ADDRESSES_PER_REQUEST));
		time = r == -EAGAIN ? STUCK_TIME : FORK_TIME + sandbox_cpu_time(&reader) + demangler.spent;
	}

	lines->time_spent += time;
	file->cache->dwarf_time += time;
	lines->usable = r == 0 || r == -EAGAIN;
	return r;
}

int source_lines_learn(struct object_file *file, const struct debug_search *search, const uint64_t *addresses,
		       size_t count)
{
	struct source_lines *lines = object_file_memo(file, &source_lines_type);
	_cleanup_(array_clear) ARRAY(uint64_t) unknown = {};
	struct elf_section section;
	uint32_t id;
	int r;

	if (!lines)
		return -ENOMEM;
	if (!lines->first_use) {
		lines->first_use = clock_now(CLOCK_MONOTONIC);
		lines->usable = elf_image_find_data(&file->image, ".debug_info", &section);
		lines->addresses.value_size = sizeof(uint32_t);
	}

	for (size_t i = 0; lines->usable && i < count; i++)
		if (!intern_find(&lines->addresses, &addresses[i], sizeof(*addresses), &id) &&
		    array_push(&unknown, addresses[i]) < 0)
			return -ENOMEM;

	r = learn(lines, file, search, unknown.items, unknown.count);
	/* A child that was forked while another thread held a lock, such as ASan's, waits for good. */
	if (r == -EAGAIN)
		r = learn(lines, file, search, unknown.items, unknown.count);
	return r == -ENOMEM ? r : intern_count(&lines->addresses) > 0;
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
