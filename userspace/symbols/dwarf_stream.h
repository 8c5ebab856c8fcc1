/*
 * A cursor over an untrusted section of DWARF. One that zlib packed passes through a window, so that reading it
 * from start to end holds little of it. Going past the end yields zeros and sets `failed`, until the next seek.
 */
#pragma once

#include <endian.h>
#include <string.h>

#include "base/intern.h"
#include "elf/byte_reader.h"

/* A zeroed one is empty. */
struct dwarf_stream {
	const uint8_t *start, *at, *end; /* the bytes in hand */
	uint64_t skipped; /* before `start` */
	uint64_t size;
	bool failed;
	bool damaged; /* it could not be unpacked, so what was read may be wrong */

	struct unpacker *unpacker; /* until all of it is in hand */
	uint8_t *memory;
};

struct dwarf_stream stream_of_memory(const void *data, size_t size);
/* `packed` is where the borrowed file has the bytes that unpack to `size`. */
int stream_open_packed(struct dwarf_stream *stream, int fd, struct extent packed, uint64_t size);
void stream_close(struct dwarf_stream *stream);

/* Brings all of it into hand, where it stays. Seeking to before the window does so too. */
void stream_hold_all(struct dwarf_stream *stream);
/* Whether a packed one matches its checksum. This reads to its end. */
bool stream_is_sound(struct dwarf_stream *stream);

void stream_seek(struct dwarf_stream *stream, uint64_t offset);
/* The text lasts until the next read. */
const char *stream_text(struct dwarf_stream *stream);
/* This one lasts as long as the stream and `copies` do. NULL when out of memory. */
const char *stream_lasting_text(struct dwarf_stream *stream, struct intern *copies);
/* For a stream that holds all. NULL if there is none. */
const char *stream_text_at(const struct dwarf_stream *stream, uint64_t offset);

/* The slow ways of the functions below. */
uint64_t stream_fetch_unsigned(struct dwarf_stream *stream, size_t size);
uint64_t stream_fetch_leb(struct dwarf_stream *stream, bool is_signed);
void stream_skip_far(struct dwarf_stream *stream, uint64_t size);

static inline uint64_t stream_offset(const struct dwarf_stream *stream)
{
	return stream->skipped + ((uintptr_t)stream->at - (uintptr_t)stream->start);
}

static inline size_t stream_in_hand(const struct dwarf_stream *stream)
{
	return (uintptr_t)stream->end - (uintptr_t)stream->at;
}

static inline bool stream_is_before(const struct dwarf_stream *stream, uint64_t end)
{
	return !stream->failed && stream_offset(stream) < end;
}

static inline void stream_skip(struct dwarf_stream *stream, uint64_t size)
{
	if (size < stream_in_hand(stream))
		stream->at += size;
	else
		stream_skip_far(stream, size);
}

static inline uint8_t stream_byte(struct dwarf_stream *stream)
{
	return stream->at != stream->end ? *stream->at++ : stream_fetch_unsigned(stream, 1);
}

/* `size` is 1 to 8. */
static inline uint64_t stream_unsigned(struct dwarf_stream *stream, size_t size)
{
	uint64_t value;

	if (stream_in_hand(stream) < sizeof(value))
		return stream_fetch_unsigned(stream, size);

	memcpy(&value, stream->at, sizeof(value));
	stream->at += size;
	return le64toh(value) & UINT64_MAX >> (64 - 8 * size);
}

static inline uint64_t stream_uleb(struct dwarf_stream *stream)
{
	return stream->at != stream->end && *stream->at < 0x80 ? *stream->at++ :
								 stream_fetch_leb(stream, false);
}

static inline int64_t stream_sleb(struct dwarf_stream *stream)
{
	return stream->at != stream->end && *stream->at < 0x80 ? (*stream->at++ ^ 0x40) - 0x40 :
								 (int64_t)stream_fetch_leb(stream, true);
}

/* Reads the length that starts a unit or a line program. Returns where that ends, within the section. */
uint64_t stream_unit_end(struct dwarf_stream *stream, uint8_t *ret_offset_size);
