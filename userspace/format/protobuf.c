#include "format/protobuf.h"

#include <endian.h>
#include <string.h>

#define MAX_VARINT_SIZE 10

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_BYTES = 2,
	WIRE_FIXED32 = 5,
};

static size_t encode_varint(uint8_t *bytes, uint64_t value)
{
	size_t size = 0;

	for (; value >= 0x80; value >>= 7)
		bytes[size++] = value | 0x80;
	bytes[size++] = value;
	return size;
}

void protobuf_put_varint(struct buffer *out, uint64_t value)
{
	uint8_t *room = buffer_extend(out, (63 - __builtin_clzll(value | 1)) / 7 + 1);

	if (room)
		encode_varint(room, value);
}

static void put_tag(struct buffer *out, uint32_t field, enum wire_type type)
{
	protobuf_put_varint(out, (uint64_t)field << 3 | type);
}

void protobuf_put_number(struct buffer *out, uint32_t field, uint64_t value)
{
	if (!value)
		return;

	put_tag(out, field, WIRE_VARINT);
	protobuf_put_varint(out, value);
}

void protobuf_put_fixed64(struct buffer *out, uint32_t field, uint64_t value)
{
	uint64_t little = htole64(value);

	put_tag(out, field, WIRE_FIXED64);
	buffer_append(out, &little, sizeof(little));
}

void protobuf_put_bytes(struct buffer *out, uint32_t field, const void *data, size_t size)
{
	put_tag(out, field, WIRE_BYTES);
	protobuf_put_varint(out, size);
	buffer_append(out, data, size);
}

void protobuf_put_text(struct buffer *out, uint32_t field, const char *text)
{
	protobuf_put_bytes(out, field, text, strlen(text));
}

/* Leaves one byte for the length, which is enough for most. */
size_t protobuf_begin(struct buffer *out, uint32_t field)
{
	protobuf_put_bytes(out, field, NULL, 0);
	return out->size;
}

void protobuf_end(struct buffer *out, size_t start)
{
	uint8_t length[MAX_VARINT_SIZE];
	size_t size = out->size - start, length_size = encode_varint(length, size);

	if (!buffer_extend(out, length_size - 1))
		return;

	if (length_size > 1)
		memmove(out->data + start + length_size - 1, out->data + start, size);
	memcpy(out->data + start - 1, length, length_size);
}

static const uint8_t *take(struct protobuf_reader *reader, uint64_t size)
{
	if (size > reader->size)
		return NULL;

	reader->data += size;
	reader->size -= size;
	return reader->data - size;
}

int protobuf_next_varint(struct protobuf_reader *reader, uint64_t *ret)
{
	uint64_t value = 0;

	if (!reader->size)
		return 0;

	for (size_t i = 0; i < MIN(reader->size, MAX_VARINT_SIZE); i++) {
		value |= (uint64_t)(reader->data[i] & 0x7f) << (7 * i);
		if (reader->data[i] < 0x80) {
			take(reader, i + 1);
			*ret = value;
			return 1;
		}
	}
	return -EBADMSG;
}

static int read_fixed(struct protobuf_reader *reader, size_t size, uint64_t *ret)
{
	const uint8_t *bytes = take(reader, size);
	uint64_t little = 0;

	if (!bytes)
		return -EBADMSG;

	memcpy(&little, bytes, size);
	*ret = le64toh(little);
	return 1;
}

static int read_bytes(struct protobuf_reader *reader, struct protobuf_reader *ret)
{
	const uint8_t *bytes;
	uint64_t size;

	if (protobuf_next_varint(reader, &size) <= 0)
		return -EBADMSG;

	bytes = take(reader, size);
	if (!bytes)
		return -EBADMSG;

	*ret = (struct protobuf_reader){ bytes, size };
	return 1;
}

int protobuf_next_field(struct protobuf_reader *reader, struct protobuf_field *ret)
{
	uint64_t tag;
	int r = protobuf_next_varint(reader, &tag);

	if (r <= 0)
		return r;
	if (tag > UINT32_MAX)
		return -EBADMSG;

	*ret = (struct protobuf_field){ .number = tag >> 3 };
	switch (tag & 7) {
	case WIRE_VARINT:
		return protobuf_next_varint(reader, &ret->value) > 0 ? 1 : -EBADMSG;
	case WIRE_FIXED64:
		return read_fixed(reader, 8, &ret->value);
	case WIRE_FIXED32:
		return read_fixed(reader, 4, &ret->value);
	case WIRE_BYTES:
		return read_bytes(reader, &ret->bytes);
	default:
		return -EBADMSG;
	}
}

int protobuf_find_field(struct protobuf_reader message, uint32_t number, struct protobuf_field *ret)
{
	struct protobuf_field field;
	int r;

	while ((r = protobuf_next_field(&message, &field)) > 0) {
		if (field.number == number) {
			*ret = field;
			break;
		}
	}
	return r;
}
