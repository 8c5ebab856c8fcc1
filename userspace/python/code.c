#include "python/code.h"

#include <string.h>

/* Text */

static void append_character(uint32_t c, struct buffer *out)
{
	static const uint8_t lead[] = { 0, 0xc0, 0xe0, 0xf0 };
	unsigned more = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);
	uint8_t bytes[4];

	for (unsigned i = more; i > 0; i--, c >>= 6)
		bytes[i] = 0x80 | (c & 0x3f);
	bytes[0] = lead[more] | c;
	buffer_append(out, bytes, more + 1);
}

static uint32_t character_at(const uint8_t *data, unsigned kind)
{
	uint32_t c = 0;

	/* Every supported architecture is little-endian. */
	memcpy(&c, data, kind);
	return c;
}

void python_text_decode(const void *data, size_t size, unsigned kind, struct buffer *out)
{
	if (kind != 1 && kind != 2 && kind != 4)
		return;

	for (size_t at = 0; size - at >= kind; at += kind) {
		uint32_t c = character_at((const uint8_t *)data + at, kind);

		/* Escapes keep such names distinct. U+DCxx is how Python holds a path's undecodable byte. */
		if (c == 0 || (c >= 0xdc80 && c <= 0xdcff))
			buffer_printf(out, "\\x%02x", c & 0xff);
		else if (c >= 0xd800 && c <= 0xdfff)
			buffer_printf(out, "\\u%04x", c);
		else
			append_character(c > 0x10ffff ? 0xfffd : c, out);
	}
}

/* Line tables. Sums are kept in 64 bits, which no table that fits in memory can overflow. */

struct table {
	const uint8_t *at, *end;
};

/* co_lnotab, up to 3.9: pairs that say how far the next line's code starts, and how far its number is. */
static int64_t line_from_lnotab(struct table table, int64_t line, int32_t offset)
{
	for (int64_t start = 0; table.end - table.at >= 2; table.at += 2) {
		start += table.at[0];
		if (start > offset)
			break;
		line += (int8_t)table.at[1];
	}
	return line;
}

/* co_linetable of 3.10: pairs of a range's length and its line's distance, which is -128 for no line. */
static int64_t line_from_ranges(struct table table, int64_t line, int32_t offset)
{
	for (int64_t end = 0; table.end - table.at >= 2; table.at += 2) {
		bool has_line = (int8_t)table.at[1] != INT8_MIN;

		end += table.at[0];
		line += has_line ? (int8_t)table.at[1] : 0;
		if (end > offset)
			return has_line ? line : 0;
	}
	return 0;
}

enum location_form {
	LOCATION_SAME_LINE = 10, /* as are the forms below it; the next two are one and two lines on */
	LOCATION_NO_COLUMNS = 13,
	LOCATION_LONG = 14,
	LOCATION_NONE = 15,
};

#define LOCATION_START 0x80 /* set in the first byte of an entry, and in no other */

/* Six bits a byte, lowest first, with bit 6 for "more". The sign is the lowest bit. */
static bool read_signed_varint(struct table *table, int64_t *ret)
{
	int64_t value = 0;

	for (unsigned shift = 0; shift < 32 && table->at < table->end; shift += 6) {
		uint8_t byte = *table->at++;

		value |= (int64_t)(byte & 0x3f) << shift;
		if (!(byte & 0x40)) {
			*ret = value & 1 ? -(value >> 1) : value >> 1;
			return value <= UINT32_MAX;
		}
	}
	return false;
}

/* co_linetable from 3.11: entries of a form, a length of 1 to 8 instructions, and what the form calls for. */
static int64_t line_from_locations(struct table table, int64_t line, int32_t offset)
{
	for (int64_t end = 0; table.at < table.end && (*table.at & LOCATION_START);) {
		uint8_t first = *table.at++;
		int form = (first >> 3) & 15;
		int64_t distance = 0;

		if (form == LOCATION_NO_COLUMNS || form == LOCATION_LONG) {
			if (!read_signed_varint(&table, &distance))
				return 0;
		} else if (form > LOCATION_SAME_LINE && form != LOCATION_NONE) {
			distance = form - LOCATION_SAME_LINE;
		}

		line += distance;
		end += 2 * (int64_t)((first & 7) + 1);
		if (end > offset)
			return form == LOCATION_NONE ? 0 : line;
		while (table.at < table.end && !(*table.at & LOCATION_START))
			table.at++;
	}
	return 0;
}

uint32_t python_line(unsigned minor, const void *table, size_t size, uint32_t first_line, int32_t offset)
{
	struct table bytes = { table, size ? (const uint8_t *)table + size : table };
	int64_t line;

	if (offset < 0)
		return first_line;

	if (minor >= 11)
		line = line_from_locations(bytes, first_line, offset);
	else if (minor == 10)
		line = line_from_ranges(bytes, first_line, offset);
	else
		line = line_from_lnotab(bytes, first_line, offset);
	return line > 0 && line <= INT32_MAX ? line : 0;
}

/* Module names */

static bool strip_suffix(const char *start, const char **end, const char *suffix)
{
	size_t length = strlen(suffix);

	if ((size_t)(*end - start) <= length || memcmp(*end - length, suffix, length) != 0)
		return false;
	*end -= length;
	return true;
}

static const char *last_component(const char *start, const char *end)
{
	const char *slash = memrchr(start, '/', end - start);

	return slash ? slash + 1 : start;
}

/* Whether the directory from `name` to `end` is one that sys.path usually holds. */
static bool is_import_root(const char *path, const char *name, const char *end)
{
	const char *parent_end = name;

	if (!strncmp(name, "site-packages/", 14) || !strncmp(name, "dist-packages/", 14))
		return true;
	if (strncmp(name, "python3", 7) != 0)
		return false;
	if (!strip_suffix(path, &parent_end, "lib/") && !strip_suffix(path, &parent_end, "lib64/"))
		return false;
	strip_suffix(name, &end, ".zip");
	return name + 7 + strspn(name + 7, ".0123456789t") >= end;
}

/* What follows the innermost import root in the path, or NULL. */
static const char *below_import_root(const char *path)
{
	const char *found = NULL;

	for (const char *name = path, *slash; (slash = strchr(name, '/')); name = slash + 1)
		if (is_import_root(path, name, slash))
			found = slash + 1;
	return found;
}

void python_module_name(const char *path, struct buffer *out)
{
	const char *start = below_import_root(path), *end = path + strlen(path);

	if (!strncmp(path, "<frozen ", 8) && strip_suffix(path + 8, &end, ">")) {
		buffer_append(out, path + 8, end - (path + 8));
		return;
	}

	if (!strip_suffix(path, &end, ".py") && !strip_suffix(path, &end, ".pyc"))
		strip_suffix(path, &end, ".pyx");
	strip_suffix(start ?: path, &end, "/__init__");
	if (!start || start > end)
		start = last_component(path, end);

	for (; start < end; start++)
		buffer_append(out, *start == '/' ? "." : start, 1);
}
