/* gzip to and from buffers. */
#pragma once

#include <zlib.h>

#include "base/buffer.h"

#define GZIP_MAGIC "\x1f\x8b"

/* A stream being compressed. A zeroed one is ready. */
struct gzip {
	z_stream stream;
	bool started;
};

/* Compresses more input and appends what is ready. `last` ends the stream. */
int gzip_add(struct gzip *gzip, const void *data, size_t size, bool last, struct buffer *out);
/* Suits _cleanup_(). */
void gzip_clear(struct gzip *gzip);

/* Appends the contents of one stream. Fails with -EBADMSG, or -EFBIG if they are larger than `limit`. */
int gzip_expand(const void *data, size_t size, size_t limit, struct buffer *out);
