/* Turns the characters of a str into UTF-8. */
#include <string.h>

#include "python/code.h"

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
