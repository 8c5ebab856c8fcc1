#include "daemon/export/upload_times.h"

#include "base/clock.h"

void upload_times_begin(struct upload_times *times, const struct profile_info *interval)
{
	/* The clock was set back, and profiles follow it. */
	if (interval->start < times->interval.start)
		times->next_free = 0;

	times->interval = *interval;
	times->first_start = MAX(interval->start, times->next_free);
}

void upload_times_place(struct upload_times *times, size_t piece, struct profile *series)
{
	uint64_t start = times->first_start + piece * NS_PER_MS;
	uint64_t end = times->interval.start + times->interval.duration;

	/* Backends read a meaning of their own into a duration of 0. */
	profile_set_time(series, start, end > start ? end - start : 1);
	times->next_free = MAX(times->next_free, (start / NS_PER_MS + 1) * NS_PER_MS);
}
