/*
 * The Protocol Buffers wire format. Messages are written and read a field at a time, since a tree of objects
 * for a large profile would take ten times the memory of the profile itself.
 */
#pragma once

#include "base/buffer.h"

/* A bare varint, for the inside of a packed field. */
void protobuf_put_varint(struct buffer *out, uint64_t value);

/* Zigzag coding, which keeps the varint of a small negative number short. */
static inline uint64_t protobuf_zigzag(int64_t value)
{
	return value < 0 ? 2 * -(uint64_t)value - 1 : 2 * (uint64_t)value;
}

/* Unsigned, so that adding a number from a damaged file wraps round and does not overflow. */
static inline uint64_t protobuf_unzigzag(uint64_t coded)
{
	return coded & 1 ? ~(coded / 2) : coded / 2;
}

/* An integer, bool or enum field. Zero, being the default, is left out. */
void protobuf_put_number(struct buffer *out, uint32_t field, uint64_t value);
void protobuf_put_fixed64(struct buffer *out, uint32_t field, uint64_t value);
/* These two are written even when empty. */
void protobuf_put_bytes(struct buffer *out, uint32_t field, const void *data, size_t size);
void protobuf_put_text(struct buffer *out, uint32_t field, const char *text);

/* What is appended between these is a nested message or a packed field. `start` is the first's result. */
size_t protobuf_begin(struct buffer *out, uint32_t field);
void protobuf_end(struct buffer *out, size_t start);

/* The bytes of a message that have not been read yet. */
struct protobuf_reader {
	const uint8_t *data;
	size_t size;
};

struct protobuf_field {
	uint32_t number;
	uint64_t value; /* of an integer; otherwise 0 */
	struct protobuf_reader bytes; /* of a string, message or packed field; otherwise empty */
};

/* Each returns 1, or 0 at the end, or -EBADMSG. */
int protobuf_next_field(struct protobuf_reader *reader, struct protobuf_field *ret);
int protobuf_next_varint(struct protobuf_reader *reader, uint64_t *ret);
/* The first field with this number. `ret` is written only if there is one. */
int protobuf_find_field(struct protobuf_reader message, uint32_t number, struct protobuf_field *ret);
