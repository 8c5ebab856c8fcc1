#include "base/buffer.h"

#include <stdarg.h>
#include <string.h>

#include "base/array.h"

void *buffer_extend(struct buffer *buffer, size_t size)
{
	if (buffer->failed || size >= SIZE_MAX / 2 - buffer->size ||
	    (buffer->size + size >= buffer->capacity &&
	     array_grow(&buffer->data, &buffer->capacity, buffer->size + size + 1, 1) < 0)) {
		buffer->failed = true;
		return NULL;
	}

	buffer->size += size;
	buffer->data[buffer->size] = '\0';
	return buffer->data + buffer->size - size;
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
	void *room = buffer_extend(buffer, size);

	if (room && size)
		memcpy(room, data, size);
}

void buffer_puts(struct buffer *buffer, const char *text)
{
	buffer_append(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;
	char *text;
	int length;

	va_start(arguments, format);
	length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0) {
		buffer->failed = true;
		return;
	}

	buffer_append(buffer, text, length);
	free(text);
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
	if (size >= buffer->size)
		return;

	buffer->size = size;
	buffer->data[size] = '\0';
}

void buffer_clear(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){};
}
