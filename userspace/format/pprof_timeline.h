/* A profile's timeline as a field of its pprof file, which other readers skip. docs/formats.md describes it. */
#pragma once

#include "format/protobuf.h"
#include "profile/profile.h"

void pprof_put_timeline(struct buffer *out, const struct timeline *timeline);

/*
 * Gives the profile, which has all its samples, the timeline in `message`. `samples` has the profile's index for each
 * of the file's `count` samples. Fails with -EBADMSG unless the slices add up to the samples.
 */
int pprof_read_timeline(struct protobuf_reader message, const uint32_t *samples, size_t count,
			struct profile *profile);
