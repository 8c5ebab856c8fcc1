/*
 * Between two samples the processor's caches go cold, and a walk would then wait for one line after another. Loads
 * whose addresses are known beforehand wait together, so a sample begins by touching what the last one used.
 */
#pragma once

#include "maps.h"

#define touch(address) ((void)*(const volatile __u8 *)(address))

WALK_INLINE void walk_note_use(struct walker *walker, const void *entry)
{
	struct trail *trail =
		&((struct scratch *)((__u8 *)walker - __builtin_offsetof(struct scratch, walker)))->trail;

	trail->lines[trail->length++ % TRAIL_LENGTH] = ((__u64)entry - (__u64)walker) / CACHE_LINE;
}

static __always_inline void touch_each(const void *start, __u64 size, __u64 step)
{
#pragma unroll
	for (__u64 at = 0; at < size; at += step)
		touch(start + at);
}

static __always_inline void prefetch(struct scratch *scratch)
{
	struct walker *walker = &scratch->walker;

	touch(walk_thread_hint(walker->sample.tid));
	touch(&walk_recipes()->has_labels);
	touch(walker->caches.frames);
	touch_each(walker, __builtin_offsetof(struct walker, reader), CACHE_LINE);
	touch_each(walker->memory, MEMORY_SIZE, MIN_PAGE_SIZE);

	KEEP_LOOP
	for (__u64 i = 0; i < TRAIL_LENGTH && opaque(i) < scratch->trail.length; i++) {
		__u64 at = scratch->trail.lines[opaque(i) % TRAIL_LENGTH] * CACHE_LINE;

		pin(at);
		if (at < sizeof(*walker))
			touch((__u8 *)walker + at);
	}
	scratch->trail.length = 0;
}
