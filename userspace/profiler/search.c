/* When and how often to look for blocked threads whose stacks the kernel has not sent. See bpf/sources/waits.h. */
#include "base/clock.h"
#include "profiler/state.h"

#define LONG_WAIT (100 * NS_PER_MS)
/* So a wait is found well before it counts as long. */
#define SEARCHES_PER_LONG_WAIT 4
/* A search visits every thread on the host. To keep it to this share of a CPU, a long wait gets longer. */
#define SEARCH_SHARE 50

void search_start(struct profiler *profiler)
{
	profiler->search.due = profiler->profile_start;
	profiler->tracker.census_wanted = true;
	profiler->programs->shared->long_wait = LONG_WAIT;
}

int search_blocked(struct profiler *profiler, bool census)
{
	_cleanup_(buffer_clear) struct buffer samples = {};
	struct search *search = &profiler->search;
	uint64_t start = clock_now(CLOCK_THREAD_CPUTIME_ID);
	/* A thread that has no wait on record at the first census has not run since the start. */
	uint64_t since = TAKE(search->begun, true) ? clock_now(CLOCK_MONOTONIC) : profiler->profile_start;
	int r = programs_find_blocked(profiler->programs, census ? since : 0, &samples);
	uint64_t pause = (clock_now(CLOCK_THREAD_CPUTIME_ID) - start) * SEARCH_SHARE;

	if (census)
		search->next_census = clock_now(CLOCK_MONOTONIC) + pause;
	else
		profiler->programs->shared->long_wait = MAX(LONG_WAIT, SEARCHES_PER_LONG_WAIT * pause);
	if (r < 0 || !samples.size)
		return r;

	/* The ends of these threads' earlier waits are still in the ring. */
	r = stream_drain(profiler->stream) ?: recorder_add_blocked(profiler->recorder, &samples);
	tracker_publish(&profiler->tracker);
	return r;
}

int search_as_needed(struct profiler *profiler, uint64_t now)
{
	struct search *search = &profiler->search;
	bool census = now >= search->next_census && TAKE(profiler->tracker.census_wanted, false);
	struct cpu_counters counters;
	bool skipped;
	int r = programs_read_counters(profiler->programs, &counters);

	if (r < 0)
		return r;

	/* A wait that was skipped just now is overdue only by the next search. */
	skipped = TAKE(search->waits_skipped, counters.waits_skipped) != counters.waits_skipped;
	if (TAKE(search->owed, skipped) || skipped || census)
		r = search_blocked(profiler, census);
	search->due = now + profiler->programs->shared->long_wait / SEARCHES_PER_LONG_WAIT;
	return r;
}
