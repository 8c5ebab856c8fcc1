#include "symbols/perf_map.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

#include "elf/byte_reader.h"
#include "symbols/address_list.h"
#include "symbols/demangle.h"

/* Of a longer map, only the end is read: a runtime appends, and the code that it made last is what runs. */
#define MAX_MAP_SIZE (UINT64_C(32) << 20)
#define MAX_BAD_LINES 65536

struct entry {
	uint64_t start, end;
	const char *name;
	char line[MAX_SYMBOL_SIZE + 64];
};

static bool take_number(char **at, uint64_t *ret)
{
	if (!isxdigit((unsigned char)**at))
		return false;

	*ret = strtoull(*at, at, 16);
	if (**at != ' ')
		return false;
	*at += strspn(*at, " ");
	return true;
}

/* "START SIZE NAME", in hexadecimal. A last line without its end may be half written. */
static bool read_entry(struct reader *reader, struct entry *entry)
{
	char *at = entry->line;
	uint64_t size;

	if (!reader_line(reader, entry->line, sizeof(entry->line)) || !take_number(&at, &entry->start) ||
	    !take_number(&at, &size))
		return false;

	at[strcspn(at, "\r")] = '\0';
	entry->name = at;
	entry->end = entry->start + size;
	return *at && entry->end > entry->start;
}

/* Sets each address's line to its offset plus one. Code memory is reused, so the last line wins. */
static void find_lines(struct reader *reader, const uint64_t *addresses, size_t count, uint64_t *lines)
{
	size_t budget = MAX_ADDRESS_MATCHES, bad_lines = 0;
	struct entry entry;

	if (reader->start)
		reader_line(reader, entry.line, sizeof(entry.line));

	while (reader_has_more(reader) && budget && bad_lines < MAX_BAD_LINES) {
		uint64_t offset = reader->position;

		if (!read_entry(reader, &entry)) {
			bad_lines++;
			continue;
		}
		for (size_t i = address_list_search(addresses, count, entry.start);
		     i < count && addresses[i] < entry.end && budget; i++, budget--)
			lines[i] = offset + 1;
	}
}

int perf_map_resolve(int fd, bool keep_mangled, const uint64_t *addresses, size_t count,
		     symbol_callback callback, void *context)
{
	_cleanup_free_ uint64_t *lines = calloc(count + 1, sizeof(*lines));
	_cleanup_(buffer_clear) struct buffer name = {};
	struct stat status;
	uint64_t size = fstat(fd, &status) < 0 ? 0 : status.st_size, start;
	struct reader reader;
	int r = 0;

	if (!lines)
		return -ENOMEM;

	start = size - MIN(size, MAX_MAP_SIZE);
	reader_init(&reader, fd, (struct extent){ start, size - start });
	find_lines(&reader, addresses, count, lines);

	for (size_t i = 0; i < count && r >= 0; i++) {
		struct symbol symbol = { .start = addresses[i] };
		struct entry entry;

		/* The map may have been rewritten since the first reading. */
		if (lines[i]) {
			reader.failed = false;
			reader_seek(&reader, lines[i] - 1);
		}
		if (lines[i] && read_entry(&reader, &entry) && entry.start <= addresses[i] &&
		    addresses[i] < entry.end) {
			buffer_truncate(&name, 0);
			demangle(entry.name, (struct demangle_options){ .keep_mangled = keep_mangled },
				 &name);
			symbol = (struct symbol){ .name = buffer_text(&name), .start = entry.start };
		}
		r = buffer_status(&name) ?: callback(context, i, &symbol, 1);
	}
	return MIN(r, 0);
}
