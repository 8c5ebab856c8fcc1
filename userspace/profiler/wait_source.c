/*
 * Time off the CPU. A wait's stack is kept until its length is known, and threads whose stacks the kernel did
 * not take are searched for while they are still blocked. See bpf/sources/waits.h.
 */
#include "base/clock.h"
#include "profiler/profiler_state.h"
#include "stacks/wait_table.h"

#define LONG_WAIT (100 * NS_PER_MS)
/* So a wait is found well before it counts as long. */
#define SEARCHES_PER_LONG_WAIT 4
/* A search visits every thread on the host. To keep it to this share of a CPU, a long wait gets longer. */
#define SEARCH_SHARE 50

struct wait_source {
	struct source source;
	struct wait_table table;
	uint64_t long_wait;
	uint64_t next_full_search; /* 0 before the first */
	uint64_t waits_skipped; /* the count that has been acted on */
	bool search_again; /* some waits went uncaptured just before the last search */
};

static struct wait_source *waits_of(struct source *source)
{
	return (struct wait_source *)source;
}

static int account(void *context, const struct record *who, const struct sample_view *view, bool runnable,
		   uint64_t nanoseconds)
{
	struct profiler *profiler = ((struct source *)context)->profiler;
	struct process *process = map_get(&profiler->tracker.by_image, who->image);
	struct recorder *recorder = &profiler->recorder;

	if (!process || process->ignored)
		return 0;

	recorder->counters.samples_taken++;
	if (view)
		return recorder_count(recorder, process, view, runnable ? SAMPLE_RUNNABLE : 0, nanoseconds);
	recorder->counters.samples_lost++;
	return recorder_count_lost(recorder, process, SOURCE_WAIT, nanoseconds);
}

static int add_sample(struct source *source, _unused_ struct process *process, const struct sample_view *view)
{
	struct wait_table *table = &waits_of(source)->table;

	if (wait_table_has(table, view->sample))
		return 0;
	/* When the wait ends the thread may be about to exit, and too late to ask for its name. */
	return recorder_note_thread(&source->profiler->recorder, view->sample) ?:
										 wait_table_begin(table, view);
}

static int add_wait_end(struct source *source, const struct record *record, size_t size)
{
	struct wait_end_record end;

	if (size < sizeof(end))
		return -EBADMSG;

	end = *(const struct wait_end_record *)record;
	end.header.time = MIN((uint64_t)end.header.time, source->profiler->stopped);
	return wait_table_end(&waits_of(source)->table, &end);
}

static bool is_new_wait(void *context, const struct sample_record *sample)
{
	return !wait_table_has(context, sample);
}

static void set_long_wait(struct wait_source *waits, uint64_t length)
{
	waits->long_wait = length;
	kernel_set_long_wait(waits->source.profiler->kernel, length);
}

/* Finds the threads in long waits, or all that are off the CPU if `all_since` is not 0. */
static int search(struct wait_source *waits, uint64_t all_since)
{
	struct profiler *profiler = waits->source.profiler;
	_cleanup_(buffer_clear) struct buffer samples = {};
	uint64_t start = clock_now(CLOCK_THREAD_CPUTIME_ID);
	int r = profiler_find_blocked(profiler, all_since, &samples);
	uint64_t pause = (clock_now(CLOCK_THREAD_CPUTIME_ID) - start) * SEARCH_SHARE;

	if (all_since)
		waits->next_full_search = clock_now(CLOCK_MONOTONIC) + pause;
	else
		set_long_wait(waits, MAX(LONG_WAIT, SEARCHES_PER_LONG_WAIT * pause));
	return r ?: profiler_submit_blocked(profiler, &samples, is_new_wait, &waits->table);
}

static int search_as_needed(struct source *source, uint64_t now)
{
	struct wait_source *waits = waits_of(source);
	struct profiler *profiler = source->profiler;
	struct kernel_counters counters;
	uint64_t all_since = 0;
	bool skipped;
	int r = kernel_read_counters(profiler->kernel, &counters);

	if (r < 0)
		return r;

	if (!waits->next_full_search) {
		/* A thread that has no wait on record at the first search has not run since the start. */
		all_since = profiler->started;
	} else if (profiler->tracker.selected_late && now >= waits->next_full_search) {
		all_since = now;
	}
	if (all_since)
		profiler->tracker.selected_late = false;

	/* A wait that was skipped just now is overdue only by the next search. */
	skipped = update_count(&waits->waits_skipped, counters.programs.waits_skipped);
	if (waits->search_again || skipped || all_since)
		r = search(waits, all_since);
	waits->search_again = skipped;
	source->due = now + waits->long_wait / SEARCHES_PER_LONG_WAIT;
	return r;
}

static bool is_behind(void *context, const struct sample_record *sample)
{
	return backlog_has(&((struct source *)context)->profiler->tracker.backlog, (pid_t)sample->header.pid);
}

static int settle(struct source *source, uint64_t until)
{
	struct wait_source *waits = waits_of(source);
	const struct profiler *profiler = source->profiler;
	/* Waits that begin in the backlog must still count in full. */
	uint64_t floor = MAX(waits->table.floor, MIN(until, backlog_oldest(&profiler->tracker.backlog)));
	/* A wait that may yet turn out short is left whole to the next profile, if there is one. */
	int r = wait_table_settle(&waits->table, until, until == profiler->stopped ? 0 : waits->long_wait);

	waits->table.floor = floor;
	return r;
}

static bool wait_lasts(void *context, const struct sample_record *sample)
{
	return is_behind(context, sample) ||
	       kernel_wait_lasts(((struct source *)context)->profiler->kernel, sample);
}

static void on_records_lost(struct source *source)
{
	wait_table_prune(&waits_of(source)->table, wait_lasts);
}

static int keep_codes_of(void *codes, const struct sample_view *view)
{
	int r = 0;

	for (size_t i = 0; i < view->sample->python_count && r == 0; i++)
		r = code_table_keep(codes, view->python[i].code);
	return r;
}

static int keep_codes(struct source *source)
{
	return wait_table_each(&waits_of(source)->table, keep_codes_of, &source->profiler->recorder.codes);
}

static void clear(struct source *source)
{
	wait_table_clear(&waits_of(source)->table);
}

struct source *wait_source_new(struct profiler *profiler)
{
	struct wait_source *waits = calloc(1, sizeof(*waits));

	if (!waits)
		return NULL;

	waits->source = (struct source){
		.add_sample = add_sample,
		.add_record = add_wait_end,
		.record_type = RECORD_WAIT_END,
		.run = search_as_needed,
		.settle = settle,
		.on_records_lost = on_records_lost,
		.keep_codes = keep_codes,
		.clear = clear,
		.profiler = profiler,
	};
	waits->table = (struct wait_table){
		.account = account, .is_behind = is_behind, .context = waits, .floor = profiler->started
	};
	set_long_wait(waits, LONG_WAIT);
	return &waits->source;
}
