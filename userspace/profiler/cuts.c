/* When batches go to the naming thread, and what comes back. */
#include <malloc.h>
#include <string.h>

#include "base/clock.h"
#include "process/idle_mounts.h"
#include "profiler/profiler_state.h"

/* A cut waits this long for the records before it, which may be waiting for the helper. */
#define CUT_PATIENCE (200 * NS_PER_MS)
/* With this many batches still to be named, no more are sealed to make room. */
#define MAX_NAMING_LOAD 3
#define CLOCK_STEP (100 * (int64_t)NS_PER_MS)

static int hand_over(struct profiler *profiler, struct naming_job settings)
{
	_cleanup_(naming_job_freep) struct naming_job *job = malloc(sizeof(*job));
	int r;

	if (!job)
		return -ENOMEM;

	*job = settings;
	r = recorder_seal(&profiler->recorder, job->ends_profiles, &job->batch);
	if (r == 0)
		naming_thread_give(profiler->naming, TAKE_PTR(job));
	return r;
}

static int settle_sources(struct profiler *profiler, uint64_t until)
{
	int r = 0;

	for (size_t i = 0; i < SAMPLE_SOURCES && r == 0; i++) {
		struct source *source = profiler->recorder.sources[i];

		if (source && source->settle)
			r = source->settle(source, until);
	}
	return r;
}

/* The records up to `now` have been submitted. */
static int end_profiles(struct profiler *profiler, uint64_t now)
{
	uint64_t end = MIN(now, profiler->stopped);
	struct naming_job job = {
		.ends_profiles = true,
		.is_last = profiler->stopped != UINT64_MAX,
		.start = clock_now(CLOCK_REALTIME) - (clock_now(CLOCK_MONOTONIC) - profiler->profile_start),
		.duration = end - profiler->profile_start,
		.monotonic_start = profiler->profile_start,
	};

	/* The two clocks are read apart, yet profiles must meet exactly unless the wall clock was set. */
	if (llabs((int64_t)(job.start - profiler->wall_start)) < CLOCK_STEP)
		job.start = profiler->wall_start;
	profiler->wall_start = job.start + job.duration;
	profiler->profile_start = end;

	return settle_sources(profiler, end) ?: hand_over(profiler, job);
}

uint64_t cuts_due(const struct profiler *profiler)
{
	bool complete = backlog_is_empty(&profiler->tracker.backlog) &&
			!profiler->recorder.completer.incomplete.count;

	if (profiler->cuts_sealed == profiler->cuts.count)
		return UINT64_MAX;
	if (complete)
		return profiler->cuts.items[profiler->cuts_sealed].time;
	/* After the stop there is no next profile to leave anything to, and the helper has deadlines. */
	return profiler->stopped == UINT64_MAX ?
		       profiler->cuts.items[profiler->cuts_sealed].time + CUT_PATIENCE :
		       UINT64_MAX;
}

int cuts_seal(struct profiler *profiler, uint64_t now)
{
	bool over_budget;
	int r = 0;

	while (r == 0 && cuts_due(profiler) <= now) {
		r = end_profiles(profiler, now);
		profiler->cuts_sealed += r == 0;
	}

	over_budget = recorder_over_budget(&profiler->recorder);
	profiler->recorder.full = over_budget && naming_thread_load(profiler->naming) >= MAX_NAMING_LOAD;
	return r == 0 && over_budget && !profiler->recorder.full ?
		       hand_over(profiler, (struct naming_job){}) :
		       r;
}

static int has_frames_in(const struct batch *batch, const struct map *modules)
{
	_cleanup_(array_clear) address_set codes = {};
	int r = tally_list(&batch->tally, PART_NATIVE, &codes);

	for (size_t i = 0; i < codes.count && r == 0; i++)
		r = map_get(modules, codes.items[i] >> 32) != NULL;
	return r;
}

int cuts_free_mounts(struct profiler *profiler)
{
	_cleanup_(idle_mounts_clear) struct idle_mounts idle = {};
	int r = idle_mounts_find(&profiler->tracker, &idle);

	if (r == 0 && idle.modules.count)
		r = has_frames_in(profiler->recorder.batch, &idle.modules);
	if (r > 0 && naming_thread_load(profiler->naming) >= MAX_NAMING_LOAD)
		return 0;
	if (r > 0)
		r = hand_over(profiler, (struct naming_job){});
	if (r == 0)
		idle_mounts_release(&profiler->tracker, &idle);
	return r;
}

static void count_faults(struct profiler_counters *counters, const uint64_t faults[STACK_FAULTS])
{
	counters->native_unwind_failed += faults[FAULT_UNWIND_FAILED];
	counters->native_truncated += faults[FAULT_NATIVE_TRUNCATED];
	counters->python_walk_failed += faults[FAULT_PYTHON_FAILED];
	counters->python_truncated += faults[FAULT_PYTHON_TRUNCATED];
	counters->python_unreadable += faults[FAULT_PYTHON_UNREADABLE];
	counters->python_lines_missing += faults[FAULT_LINE_MISSING];
	counters->merges_inexact += faults[FAULT_INEXACT];
	counters->stacks_dropped += faults[FAULT_DROPPED];
	counters->trace_ids_dropped += faults[FAULT_TRACE_DROPPED];
	counters->labels_capped += faults[FAULT_LABEL_CAPPED];
	counters->task_names_capped += faults[FAULT_TASK_CAPPED];
}

static int deliver(struct profiler *profiler, struct naming_job *job)
{
	struct cut cut;

	batch_free(TAKE_PTR(job->batch));
	count_faults(&profiler->recorder.counters, job->faults);
	for (size_t at = 0; at < job->notices.size; at += strlen(job->notices.data + at) + 1)
		notices_add(&profiler->notices, "%s", job->notices.data + at);
	profiler_report_missing_python(profiler);
	if (!job->ends_profiles)
		return job->status;

	cut = profiler->cuts.items[0];
	profiler->cuts_sealed--;
	memmove(profiler->cuts.items, profiler->cuts.items + 1, --profiler->cuts.count * sizeof(cut));
	/* The batch was many small blocks, which the allocator would keep. */
	malloc_trim(0);
	return job->status ?: cut.callback(cut.context, job->profiles, profiler->options->types.count);
}

int cuts_deliver(struct profiler *profiler)
{
	struct naming_job *job;
	int r = 0;

	while (r >= 0 && (job = naming_thread_take(profiler->naming))) {
		r = deliver(profiler, job);
		naming_job_free(job);
	}
	return MIN(r, 0);
}
