/* profile_merge() and profile_copy(). */
#include "profile/profile.h"

#define LEFT_OUT UINT32_MAX

/* Each table holds the ids in `into` plus one, or 0 for what has not been needed yet. */
struct merge {
	struct profile *into;
	const struct profile *from;
	const struct profile_filter *filter;
	uint32_t *processes;
	uint32_t *frames;
};

static int merge_process(const struct merge *merge, uint32_t id)
{
	struct profile_process process = *profile_process(merge->from, id);
	uint32_t new_id;
	int r;

	if (merge->filter->pick && !merge->filter->pick(merge->filter->context, id, &process)) {
		merge->processes[id] = LEFT_OUT;
		return 0;
	}

	r = profile_add_process(merge->into, &process, &new_id);
	if (r == 0)
		merge->processes[id] = new_id + 1;
	return r;
}

static int merge_sample(const struct merge *merge, size_t index)
{
	struct sample_room room;
	struct sample sample = *profile_sample(merge->from, index, &room);
	uint32_t frames[PROFILE_MAX_DEPTH];

	for (size_t i = 0; i < sample.depth; i++) {
		uint32_t *known = &merge->frames[sample.frames[i]];

		if (!*known) {
			int r = profile_add_frame(merge->into, profile_frame(merge->from, sample.frames[i]),
						  known);

			if (r < 0)
				return r;
			++*known;
		}
		frames[i] = *known - 1;
	}

	sample.frames = frames;
	sample.process = merge->processes[sample.process] - 1;
	if (merge->filter->drop_threads) {
		sample.tid = 0;
		sample.thread_name = NULL;
	}
	return MIN(profile_add_sample(merge->into, &sample), 0);
}

static void widen_time(struct profile *profile, const struct profile_info *other)
{
	const struct profile_info *own = profile_info(profile);
	uint64_t start = MIN(own->start, other->start);
	uint64_t end = MAX(own->start + own->duration, other->start + other->duration);

	if (!own->start)
		profile_set_time(profile, other->start, other->duration);
	else if (other->start)
		profile_set_time(profile, start, end - start);
}

int profile_merge(struct profile *into, const struct profile *from, const struct profile_filter *filter)
{
	static const struct profile_filter everything;
	_cleanup_free_ uint32_t *processes = calloc(profile_process_count(from) + 1, sizeof(*processes));
	_cleanup_free_ uint32_t *frames = calloc(profile_frame_count(from) + 1, sizeof(*frames));
	const struct merge merge = { into, from, filter ? filter : &everything, processes, frames };
	int r = 0;

	if (!processes || !frames)
		return -ENOMEM;
	if (profile_info(into)->mode != profile_info(from)->mode)
		return -EINVAL;

	widen_time(into, profile_info(from));
	for (size_t i = 0; i < profile_sample_count(from) && r == 0; i++) {
		uint32_t process = profile_sample_process(from, i);

		if (!processes[process])
			r = merge_process(&merge, process);
		if (r == 0 && processes[process] != LEFT_OUT)
			r = merge_sample(&merge, i);
	}
	return r;
}

int profile_copy(const struct profile *from, const struct profile_filter *filter, struct profile **ret)
{
	_cleanup_(profile_freep) struct profile *copy = NULL;
	int r = profile_new(profile_info(from), &copy);

	if (r == 0)
		r = profile_merge(copy, from, filter);
	if (r == 0)
		*ret = TAKE_PTR(copy);
	return r;
}
