/*
 * A cursor over a range of an untrusted file, for the formats that no library reads for us. It has a small
 * window that is filled by pread(). Going past the range, or past the end of a file that has shrunk, yields zeros and sets
 * `failed`, so a parser reads freely and asks once. Numbers are little-endian.
 */
#pragma once

#include "base/cleanup.h"

struct extent {
	uint64_t offset, size;
};

struct reader {
	int fd;
	const char *memory; /* read instead, if not NULL */
	bool failed;
	uint64_t start, end, position; /* offsets in the file */
	uint64_t window_start;
	size_t window_size;
	uint8_t window[4096];
};

/* Takes the highest of the low `bits` for the sign. The bits above them are 0. */
int64_t extend_sign(uint64_t value, size_t bits);

/* Reads all of `size` bytes, or fails with -EIO. */
int read_exactly(int fd, uint64_t offset, void *out, size_t size);

void reader_init(struct reader *reader, int fd, struct extent extent);
void reader_init_memory(struct reader *reader, const char *memory, size_t size);
void reader_seek(struct reader *reader, uint64_t position);
void reader_skip(struct reader *reader, uint64_t size);

static inline bool reader_has_more(const struct reader *reader)
{
	return !reader->failed && reader->position < reader->end;
}

bool reader_bytes(struct reader *reader, void *out, size_t size);
/* `size` is 1 to 8. */
uint64_t reader_unsigned(struct reader *reader, size_t size);
int64_t reader_signed(struct reader *reader, size_t size);
uint64_t reader_uleb(struct reader *reader);
int64_t reader_sleb(struct reader *reader);

static inline uint8_t reader_byte(struct reader *reader)
{
	uint64_t at = reader->position - reader->window_start;

	if (at >= reader->window_size || !reader_has_more(reader))
		return reader_unsigned(reader, 1);

	reader->position++;
	return reader->window[at];
}

/* Reads up to a NUL. Returns false, with the beginning in `out`, if the text does not fit. */
bool reader_text(struct reader *reader, char *out, size_t size);
/* Reads past the next newline, and keeps as much of the line as fits. Returns false if there is none. */
bool reader_line(struct reader *reader, char *out, size_t size);
