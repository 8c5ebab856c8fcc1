/*
 * A growable run of bytes. A zeroed one is empty. Running out of memory is remembered, so a writer appends
 * freely and asks buffer_status() once. Once anything was appended, a NUL follows the last byte.
 */
#pragma once

#include "base/cleanup.h"

struct buffer {
	char *data;
	size_t size;
	size_t capacity;
	bool failed;
};

/* Adds `size` bytes for the caller to fill in. Returns NULL when out of memory. */
void *buffer_extend(struct buffer *buffer, size_t size);
void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_puts(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...) _printf_(2, 3);
/* Shortens to `size` bytes and keeps the memory. */
void buffer_truncate(struct buffer *buffer, size_t size);
/* Frees the memory and empties the buffer. Suits _cleanup_(). */
void buffer_clear(struct buffer *buffer);

static inline int buffer_status(const struct buffer *buffer)
{
	return buffer->failed ? -ENOMEM : 0;
}

static inline const char *buffer_text(const struct buffer *buffer)
{
	return buffer->data ? buffer->data : "";
}
