/*
 * Profiles as gzipped pprof, and back. The period and the last value have the value types that the profile's
 * type gives, and a counted type has samples/count before that. docs/reference.md has the rest.
 */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

/* Pyroscope cuts a deeper stack, and at its leaf end. */
#define PPROF_PORTABLE_DEPTH 1000

/* A zeroed one gives everything in one piece, as pprof_read() wants it. */
struct pprof_options {
	/* For pushing, where identity goes in the request: samples have their own labels, and none of a process. */
	bool anonymous;
	/* For a backend: a level, such as memory, goes without a duration, or Parca would divide it by that. */
	bool timeless_levels;
	/* Limits, or 0 for none. A deeper stack keeps its leaf end, under "[truncated]". */
	size_t max_depth;
	size_t max_samples;
	size_t max_bytes; /* before compression; a piece always takes its first sample */
};

/*
 * Appends one piece: as many samples from index `*cursor` on as the limits allow. It moves the cursor, which
 * equals profile_sample_count() after the last piece. An empty profile is one valid piece. `options` and
 * `cursor` may be NULL, and only then is the timeline written too.
 */
int pprof_encode(const struct profile *profile, const struct pprof_options *options, size_t *cursor,
		 struct buffer *out);

#define PPROF_MAX_READ_BYTES ((size_t)128 << 20) /* after decompression */

/*
 * Reads what pyperfd wrote. Fails with -EBADMSG if it is damaged, -EPROTONOSUPPORT if another
 * program or a later version of the conventions wrote it, and -EFBIG if it is too large.
 */
int pprof_read(const void *data, size_t size, struct profile **ret);
/* The same, for what is inside the gzip stream. */
int pprof_decode(const void *data, size_t size, struct profile **ret);

/*
 * Reads what any program wrote, after decompression. `value` is the name of one of the file's value types, or NULL for
 * its default. Their names are appended to `values`, with commas between, even if it then fails. The errors are those
 * above, -ENOKEY if there is no such value, -EDOM if one is negative, and -EOVERFLOW if their sum is too large.
 */
int pprof_import(const void *data, size_t size, const char *value, struct buffer *values,
		 struct profile **ret);
