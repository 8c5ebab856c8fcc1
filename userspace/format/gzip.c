#include "format/gzip.h"

#include <string.h>

#define GZIP_WINDOW_BITS (MAX_WBITS + 16) /* zlib's way to ask for a gzip header */
#define MEMORY_LEVEL 8
#define CHUNK_SIZE 16384

int gzip_add(struct gzip *gzip, const void *data, size_t size, bool last, struct buffer *out)
{
	z_stream *stream = &gzip->stream;
	Bytef chunk[CHUNK_SIZE];

	if (size > UINT_MAX)
		return -EFBIG;
	if (!gzip->started && deflateInit2(stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
					   Z_DEFAULT_STRATEGY) != Z_OK)
		return -ENOMEM;
	gzip->started = true;

	stream->next_in = (Bytef *)data;
	stream->avail_in = size;
	do {
		stream->next_out = chunk;
		stream->avail_out = sizeof(chunk);
		deflate(stream, last ? Z_FINISH : Z_NO_FLUSH);
		buffer_append(out, chunk, sizeof(chunk) - stream->avail_out);
	} while (stream->avail_out == 0);
	return buffer_status(out);
}

void gzip_clear(struct gzip *gzip)
{
	if (gzip->started)
		deflateEnd(&gzip->stream);
	*gzip = (struct gzip){};
}

int gzip_expand(const void *data, size_t size, size_t limit, struct buffer *out)
{
	_cleanup_(inflateEnd) z_stream stream = { .next_in = (Bytef *)data, .avail_in = size };
	Bytef chunk[CHUNK_SIZE];
	int status;

	if (size > UINT_MAX)
		return -EFBIG;
	if (inflateInit2(&stream, GZIP_WINDOW_BITS) != Z_OK)
		return -ENOMEM;

	do {
		stream.next_out = chunk;
		stream.avail_out = sizeof(chunk);
		status = inflate(&stream, Z_NO_FLUSH);
		if (stream.total_out > limit)
			return -EFBIG;
		buffer_append(out, chunk, sizeof(chunk) - stream.avail_out);
	} while (status == Z_OK);

	if (status == Z_MEM_ERROR)
		return -ENOMEM;
	/* A second stream, as from `cat`, must not be dropped in silence. */
	if (stream.avail_in >= strlen(GZIP_MAGIC) && !memcmp(stream.next_in, GZIP_MAGIC, strlen(GZIP_MAGIC)))
		return -EBADMSG;
	return status == Z_STREAM_END ? buffer_status(out) : -EBADMSG;
}
