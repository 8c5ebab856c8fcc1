#include "daemon/export/timeline.h"

#include "base/clock.h"

void timeline_begin(struct timeline *timeline, const struct profile_info *interval)
{
	/* The clock was set back, and profiles follow it. */
	if (interval->start < timeline->interval.start)
		timeline->next_free = 0;

	timeline->interval = *interval;
	timeline->first_start = MAX(interval->start, timeline->next_free);
}

void timeline_place(struct timeline *timeline, size_t piece, struct profile *series)
{
	uint64_t start = timeline->first_start + piece * NS_PER_MS;
	uint64_t end = timeline->interval.start + timeline->interval.duration;

	/* Backends read a meaning of their own into a duration of 0. */
	profile_set_time(series, start, end > start ? end - start : 1);
	timeline->next_free = MAX(timeline->next_free, (start / NS_PER_MS + 1) * NS_PER_MS);
}
