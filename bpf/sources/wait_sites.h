/*
 * A site is one thread waiting with one stack, named by a digest that is much cheaper than a capture. It covers
 * the Python frames, tasks and labels, and of the native ones the innermost instruction and their depth.
 */
#pragma once

#include "capture.h"
#include "walk/python_digest.h"

/* A site's stack is sent again after 2^27 ns, so that what the digest leaves out is sampled too. */
#define SITE_AGE_SHIFT 27
#define SITE_TIME_MASK 0xffffULL

/* Sets the `site` of the slot's sample. It stays 0 if the registers cannot be read. */
WALK_ROUTINE int identify_site(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	struct sample_record *sample;

	if (!scratch || !read_user_state(scratch))
		return 0;
	sample = &scratch->walker.sample;

	sample->site = mix(mix(mix(settings.seed, sample->header.image), sample->tid), sample->flags);
	if (!(sample->flags & SAMPLE_RUNNABLE))
		sample->site = mix(mix(sample->site, sample->registers.pc), sample->registers.sp);

	if (load_target(scratch) && scratch->walker.target.has_python)
		digest_python(&scratch->walker, slot);
	return 0;
}

enum site_state {
	SITE_NEW,
	SITE_STALE,
	SITE_SENT,
};

/* A table that forgets at random, and holds the upper bits of each site with the time when it was sent. */
static __always_inline __u64 *sent_site_bucket(__u64 site)
{
	return globals.sent_sites[site % SENT_SITE_BUCKETS];
}

static __always_inline __u64 sent_site_mark(__u64 site, __u64 now)
{
	return (site & ~SITE_TIME_MASK) | (now >> SITE_AGE_SHIFT & SITE_TIME_MASK);
}

static __always_inline enum site_state site_state(__u64 site, __u64 now)
{
	const __u64 *bucket = sent_site_bucket(site);
	__u64 mark = sent_site_mark(site, now);

	if (bucket[0] == mark || bucket[1] == mark)
		return SITE_SENT;
	if ((bucket[0] ^ mark) <= SITE_TIME_MASK || (bucket[1] ^ mark) <= SITE_TIME_MASK)
		return SITE_STALE;
	return SITE_NEW;
}

static __always_inline void mark_site_sent(__u64 site, __u64 now)
{
	__u64 *bucket = sent_site_bucket(site), mark = sent_site_mark(site, now);

	if ((bucket[0] ^ mark) > SITE_TIME_MASK)
		bucket[1] = bucket[0];
	bucket[0] = mark;
}
