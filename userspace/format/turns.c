#include "format/turns.h"

/* Ticks are irregular, so a busy thread's leave gaps of up to about this many periods. */
#define MAX_GAP 2
/* A process that stands for a service has no PID, and gets one past the kernel's. */
#define FIRST_MADE_UP_PID (1 << 22)

static int compare_turns(const void *first, const void *second)
{
	const struct turn *a = first, *b = second;

	return IN_TURN(COMPARE(a->pid, b->pid), COMPARE(a->tid, b->tid), COMPARE(a->seen, b->seen),
		       COMPARE(a->start, b->start), COMPARE(a->sample, b->sample));
}

/* Each keeps its length, so that a viewer's totals are the profile's. */
static void lay_out(turn_list *turns, uint64_t max_gap)
{
	for (size_t i = 1; i < turns->count; i++) {
		struct turn *turn = &turns->items[i];
		uint64_t end = turn[-1].start + turn[-1].length;

		if (turns_share_thread(turn - 1, turn) && turn->start <= end + max_gap)
			turn->start = end;
	}
}

int turns_build(turn_list *turns, const struct profile *profile)
{
	const struct timeline *timeline = profile_timeline(profile);
	const struct profile_info *info = profile_info(profile);

	if (!profile_has_order(profile))
		return -ENODATA;
	if (array_reserve(turns, timeline->slices.count) < 0)
		return -ENOMEM;

	ARRAY_FOREACH(slice, &timeline->slices) {
		uint32_t process = profile_sample_process(profile, slice->sample);

		turns->items[turns->count++] = (struct turn){
			.start = slice->start - MIN(slice->start, info->start),
			.length = slice->value,
			.seen = slice->start + slice->length,
			.sample = slice->sample,
			.thread = slice->thread,
			.process = process,
			.pid = profile_process(profile, process)->pid ?: FIRST_MADE_UP_PID + (pid_t)process,
			.tid = timeline_thread(timeline, slice->thread)->tid,
		};
	}
	array_sort(turns, compare_turns);
	lay_out(turns, MAX_GAP * info->period);
	return 0;
}
