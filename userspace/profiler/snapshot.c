/* One stack of every thread: a census gives those off the CPU, and the clock or their next wait the rest. */
#include "base/clock.h"
#include "process/proc_scan.h"
#include "profiler/state.h"

#define PATIENCE (2 * NS_PER_SECOND)
#define PAUSE_US 1000
/* Stacks are not taken at one instant. A second holder of the GIL has this long to be seen without it. */
#define GIL_PATIENCE (100 * NS_PER_MS)

struct snapshot {
	struct map threads, gil_holders; /* as sets of thread and process ids */
	uint64_t start, now;
};

static void snapshot_clear(struct snapshot *snapshot)
{
	map_clear(&snapshot->threads);
	map_clear(&snapshot->gil_holders);
}

static bool pick(void *context, const struct sample_record *sample)
{
	struct snapshot *snapshot = context;

	if (map_get(&snapshot->threads, sample->tid))
		return false;
	if (sample->flags & SAMPLE_GIL_HELD) {
		if (map_get(&snapshot->gil_holders, sample->header.pid) &&
		    snapshot->now < snapshot->start + GIL_PATIENCE)
			return false;
		map_put(&snapshot->gil_holders, sample->header.pid, snapshot);
	}
	return map_put(&snapshot->threads, sample->tid, snapshot) == 0;
}

static bool has_every_thread(const struct snapshot *snapshot, const struct tracker *tracker)
{
	const struct process *process;

	MAP_FOREACH(process, &tracker->by_pid) {
		_cleanup_(array_clear) pid_list threads = {};

		proc_list_threads(process->pid, &threads);
		ARRAY_FOREACH(tid, &threads)
			if (!map_get(&snapshot->threads, *tid) && proc_thread_alive(process->pid, *tid))
				return false;
	}
	return true;
}

static int gather(struct profiler *profiler, struct snapshot *snapshot)
{
	snapshot->start = snapshot->now = clock_now(CLOCK_MONOTONIC);
	for (useconds_t pause = PAUSE_US;; pause += pause / 2) {
		int r = search_blocked(profiler, true) ?: profiler_drain(profiler);

		if (r < 0 || has_every_thread(snapshot, &profiler->tracker) ||
		    snapshot->now > snapshot->start + PATIENCE)
			return r;
		usleep(pause);
		snapshot->now = clock_now(CLOCK_MONOTONIC);
	}
}

int profiler_snapshot(struct profiler *profiler, struct profile **ret, struct failure *failure)
{
	_cleanup_(snapshot_clear) struct snapshot snapshot = {};
	int r = profiler_start(profiler, failure);

	if (r < 0)
		return r;

	profiler->recorder->pick = pick;
	profiler->recorder->pick_context = &snapshot;
	r = gather(profiler, &snapshot);
	profiler_stop(profiler);
	r = r ?: profiler_collect(profiler, ret);
	profiler->recorder->pick = NULL;
	return r < 0 ? failure_set(failure, r, "cannot take the stacks: %m") : 0;
}
