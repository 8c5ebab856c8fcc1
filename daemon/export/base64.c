#include "daemon/export/base64.h"

#include <string.h>

void base64_append(struct buffer *out, const void *data, size_t size)
{
	static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	char *text = buffer_extend(out, (size + 2) / 3 * 4);

	for (size_t at = 0; text && at < size; at += 3, text += 4) {
		size_t count = MIN(size - at, 3);
		uint8_t bytes[3] = {};
		uint32_t group;

		memcpy(bytes, (const uint8_t *)data + at, count);
		group = bytes[0] << 16 | bytes[1] << 8 | bytes[2];
		memset(text, '=', 4);
		for (size_t i = 0; i <= count; i++)
			text[i] = digits[group >> (18 - 6 * i) & 63];
	}
}
