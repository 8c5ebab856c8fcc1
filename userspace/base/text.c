#include "base/text.h"

#include <iconv.h>
#include <pthread.h>
#include <string.h>

#define LAST_CHARACTER 0x10ffff
#define NOT_A_CHARACTER UINT32_MAX

static bool is_continuation(char byte)
{
	return (byte & 0xc0) == 0x80;
}

/* The C library has UTF-8 and WCHAR_T built in, so these need neither a locale nor a module on disk. */
static iconv_t decoder, encoder;

__attribute__((constructor)) static void open_converters(void)
{
	decoder = iconv_open("WCHAR_T", "UTF-8");
	encoder = iconv_open("UTF-8", "WCHAR_T");
}

/* Converts as much as fits into `out`, and returns how much of `in` that took. */
static size_t convert(iconv_t converter, const void *in, size_t size, void *out, size_t room)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	char *source = (char *)in, *target = out;
	size_t left = size;

	pthread_mutex_lock(&lock);
	iconv(converter, &source, &left, &target, &room);
	pthread_mutex_unlock(&lock);
	return size - left;
}

/* Returns the size of the first character, or 1 with NOT_A_CHARACTER for a byte that starts none. */
static size_t decode(const char *text, size_t size, uint32_t *ret)
{
	uint32_t code = (unsigned char)text[0];
	size_t length = code < 0x80 ? 1 : convert(decoder, text, size, &code, sizeof(code));
	bool valid = length && code <= LAST_CHARACTER;

	*ret = valid ? code : NOT_A_CHARACTER;
	return valid ? length : 1;
}

void text_append_character(struct buffer *out, uint32_t code)
{
	char bytes[5] = { (char)code };

	if (code < 0x80)
		buffer_append(out, bytes, 1);
	else if (code <= LAST_CHARACTER && convert(encoder, &code, sizeof(code), bytes, 4))
		buffer_puts(out, bytes);
	else
		buffer_puts(out, "\ufffd");
}

bool text_is_utf8(const char *text, size_t size)
{
	uint32_t code = 0;

	for (size_t i = 0; i < size && code != NOT_A_CHARACTER;)
		i += decode(text + i, size - i, &code);
	return code != NOT_A_CHARACTER;
}

static bool needs_no_escape(_unused_ uint32_t code)
{
	return false;
}

/* C0 and C1 controls, line separators, and Unicode's bidirectional controls. */
static bool upsets_terminal(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code <= 0x9f) || code == 0x61c || code == 0x200e ||
	       code == 0x200f || (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

/* cJSON has escaped the C0 controls in strings, so any that are left are indentation. */
static bool upsets_printed_json(uint32_t code)
{
	return code >= ' ' && (upsets_terminal(code) || code == '<');
}

static void append_escaped(struct buffer *out, const char *text, size_t size, bool (*upsets)(uint32_t))
{
	bool json = upsets == upsets_printed_json;
	size_t plain = 0, length;
	uint32_t code;

	for (size_t i = 0; i < size; i += length) {
		length = decode(text + i, size - i, &code);
		if (code != NOT_A_CHARACTER && !upsets(code))
			continue;

		buffer_append(out, text + plain, i - plain);
		plain = i + length;
		if (code == NOT_A_CHARACTER)
			buffer_printf(out, "%sx%02x", json ? "\\\\" : "\\", (unsigned char)text[i]);
		else if (code < 0x80 && !json)
			buffer_printf(out, "\\x%02x", code);
		else
			buffer_printf(out, "\\u%04x", code);
	}
	buffer_append(out, text + plain, size - plain);
}

void text_append_utf8(struct buffer *out, const char *text, size_t size)
{
	append_escaped(out, text, size, needs_no_escape);
}

void text_append_printable(struct buffer *out, const char *text)
{
	append_escaped(out, text, strlen(text), upsets_terminal);
}

void text_append_safe_json(struct buffer *out, const char *json)
{
	append_escaped(out, json, strlen(json), upsets_printed_json);
}

size_t text_prefix_size(const char *text, size_t limit)
{
	size_t size = strnlen(text, limit);

	for (int i = 0; i < 3 && size > 0 && is_continuation(text[size]); i++)
		size--;
	return size;
}

size_t text_character_count(const char *text)
{
	size_t count = 0;

	for (; *text; text++)
		count += !is_continuation(*text);
	return count;
}

size_t text_size_of_characters(const char *text, size_t count)
{
	size_t size = 0;

	while (text[size] && (is_continuation(text[size]) || count-- > 0))
		size++;
	return size;
}

const char *text_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

bool text_starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

bool text_ends_with(const char *text, const char *ending)
{
	size_t size = strlen(text), ending_size = strlen(ending);

	return size >= ending_size && strcmp(text + size - ending_size, ending) == 0;
}
