/* What the sampling thread does each time that it wakes. */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "process/discovery.h"
#include "profiler/profiler_state.h"

#define TIDYING_INTERVAL NS_PER_SECOND
/* Tidying waits this long for a source's turn, since a wake-up costs more than it does. */
#define TIDYING_SLACK (500 * NS_PER_MS)
#define MAX_CATCH_UP NS_PER_SECOND
/* Short threads must be asked for their names before they end. */
#define THREADS_INTERVAL (100 * NS_PER_MS)
/* For this long after a fork or exec, reviews are punctual. */
#define ATTENTION_SPAN NS_PER_SECOND
/* A program that links to libpython shows that it is a Python only when its loader gets there. */
#define LOADING_TIME (100 * NS_PER_MS)
/* How soon the files that did not answer are tried again. */
#define TIMEOUT_RETRY_DELAY (15 * NS_PER_SECOND)

/* NULL unless that source is in use, has work to do from time to time, and sampling goes on. */
static struct source *periodic_source(const struct profiler *profiler, size_t index)
{
	struct source *source = profiler->recorder.sources[index];

	return source && source->run && profiler->stopped == UINT64_MAX ? source : NULL;
}

static int set_timer(struct profiler *profiler)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC), due = cuts_due(profiler);

	for (size_t i = 0; i < SAMPLE_SOURCES; i++)
		if (periodic_source(profiler, i))
			due = MIN(due, periodic_source(profiler, i)->due);
	if (due > profiler->next_tidying + TIDYING_SLACK)
		due = profiler->next_tidying;
	/* The review of an older process can wait for the next tidying. */
	if (profiler->tracker.next_review < profiler->tracker.last_activity + ATTENTION_SPAN)
		due = MIN(due, profiler->tracker.next_review);
	if (profiler->options->threads)
		due = MIN(due, now + THREADS_INTERVAL);
	due = MIN(due, announcements_next_look(&profiler->tracker.announcements, now));
	if (profiler->timer > now && profiler->timer <= due)
		return 0;

	profiler->timer = MAX(due, now);
	if (timerfd_settime(profiler->timer_fd, TFD_TIMER_ABSTIME,
			    &(struct itimerspec){ .it_value = clock_timespec(profiler->timer) }, NULL) < 0)
		return -errno;
	return 0;
}

/* A sample that waits for the helper may outlast its thread, so the thread's name is read meanwhile. */
static int submit(void *context, const struct record *record, size_t size)
{
	struct profiler *profiler = context;
	struct sample_view view;
	int r = tracker_submit(&profiler->tracker, record, size);

	if (r < 0 || record->type != RECORD_SAMPLE ||
	    !backlog_has(&profiler->tracker.backlog, (pid_t)record->pid))
		return r;
	r = sample_view_parse(record, size, &view);
	return r ?: recorder_note_thread(&profiler->recorder, view.sample);
}

int profiler_drain(struct profiler *profiler)
{
	struct recorder *recorder = &profiler->recorder;
	struct tracker *tracker = &profiler->tracker;
	uint64_t now = clock_now(CLOCK_MONOTONIC);
	int r = IN_TURN(backlog_retry(&tracker->backlog), kernel_drain(profiler->kernel, submit, profiler),
			tracker_resume_syncs(tracker), tracker_review_due(tracker, now),
			completer_read_codes(&recorder->completer));

	completer_forget_memory(&recorder->completer);
	tracker_publish(tracker);
	kernel_set_decided(profiler->kernel, MIN(now, backlog_oldest(&tracker->backlog)) - LOADING_TIME);
	return r ?: thread_table_name(&recorder->batch->threads, tracker, false);
}

int profiler_submit_blocked(struct profiler *profiler, const struct buffer *samples,
			    bool (*wanted)(void *context, const struct sample_record *sample), void *context)
{
	struct sample_view view = {};
	/* The ends of these threads' earlier waits are still in the ring. */
	int r = samples->size ? profiler_drain(profiler) : 0;

	for (size_t at = 0; at < samples->size && r == 0; at += view.size) {
		r = sample_view_parse(samples->data + at, samples->size - at, &view);
		if (r == 0 && wanted(context, view.sample))
			r = submit(profiler, &view.sample->header, view.size);
	}
	completer_forget_memory(&profiler->recorder.completer);
	tracker_publish(&profiler->tracker);
	return r;
}

/* Decides when /proc must be read to make up for records that were lost, or files that did not answer. */
static int schedule_rescan(struct profiler *profiler, uint64_t now)
{
	struct kernel_counters counters;
	int r = kernel_read_counters(profiler->kernel, &counters);

	if (r < 0)
		return r;

	if (profiler->tracker.finder.wants_retry)
		profiler->next_rescan = MIN(profiler->next_rescan, now + TIMEOUT_RETRY_DELAY);
	profiler->tracker.finder.wants_retry = false;
	if (update_count(&profiler->side_band_lost, counters.side_band_lost))
		profiler->next_rescan = now;
	if (!update_count(&profiler->events_lost, counters.programs.events_lost))
		return 0;

	profiler->next_rescan = now;
	for (size_t i = 0; i < SAMPLE_SOURCES; i++) {
		struct source *source = profiler->recorder.sources[i];

		if (source && source->on_records_lost)
			source->on_records_lost(source);
	}
	return 0;
}

static int tidy(struct profiler *profiler, uint64_t now)
{
	int r;

	profiler->next_tidying = now + TIDYING_INTERVAL;
	kernel_check_cpus(profiler->kernel);
	completer_refill(&profiler->recorder.completer);

	r = schedule_rescan(profiler, now);
	if (r == 0 && now >= profiler->next_rescan)
		r = discovery_rescan(&profiler->tracker);
	if (r > 0)
		profiler->next_rescan = UINT64_MAX;
	if (r >= 0)
		r = tracker_tidy(&profiler->tracker, now);
	tracker_publish(&profiler->tracker);
	return r ?: cuts_free_mounts(profiler);
}

static int run_sources(struct profiler *profiler, uint64_t now)
{
	int r = 0;

	for (size_t i = 0; i < SAMPLE_SOURCES && r == 0; i++) {
		struct source *source = periodic_source(profiler, i);

		if (source && now >= source->due)
			r = source->run(source, now);
	}
	return r;
}

static int finish_sources(struct profiler *profiler)
{
	int r = 0;

	for (size_t i = 0; i < SAMPLE_SOURCES && r == 0 && profiler->stopped != UINT64_MAX; i++) {
		struct source *source = profiler->recorder.sources[i];

		if (source && source->finish)
			r = TAKE(source->finish, NULL)(source);
	}
	return r;
}

int profiler_dispatch(struct profiler *profiler)
{
	struct epoll_event events[4];
	int count = epoll_wait(profiler->epoll_fd, events, ARRAY_SIZE(events), 0), r;
	uint64_t now = clock_now(CLOCK_MONOTONIC);

	profiler->recorder.counters.wakeups++;
	for (int i = 0; i < count; i++)
		if (events[i].data.fd == helper_fd(profiler->helper))
			helper_dispatch(profiler->helper);

	r = IN_TURN(profiler_drain(profiler), finish_sources(profiler), cuts_seal(profiler, now));
	if (r == 0 && now >= profiler->next_tidying)
		r = tidy(profiler, now);
	return IN_TURN(r, run_sources(profiler, now), cuts_deliver(profiler), set_timer(profiler));
}

int profiler_readmit(struct profiler *profiler)
{
	int r = profiler_drain(profiler) ?: tracker_readmit(&profiler->tracker);

	tracker_publish(&profiler->tracker);
	return r;
}

int profiler_cut(struct profiler *profiler, profiles_callback callback, void *context)
{
	const struct cut cut = { callback, context, clock_now(CLOCK_MONOTONIC) };

	return array_push(&profiler->cuts, cut) ?: set_timer(profiler);
}

static int dispatch_next(struct profiler *profiler)
{
	poll(&(struct pollfd){ profiler->epoll_fd, POLLIN, 0 }, 1, -1);
	return profiler_dispatch(profiler);
}

static bool is_catching_up(const struct profiler *profiler)
{
	for (size_t i = 0; i < SAMPLE_SOURCES; i++) {
		struct source *source = periodic_source(profiler, i);

		if (source && source->is_catching_up && source->is_catching_up(source))
			return true;
	}
	return !backlog_is_empty(&profiler->tracker.backlog);
}

int profiler_catch_up(struct profiler *profiler)
{
	int r = profiler_dispatch(profiler);

	while (r == 0 && is_catching_up(profiler) &&
	       clock_now(CLOCK_MONOTONIC) < profiler->started + MAX_CATCH_UP)
		r = dispatch_next(profiler);
	return r;
}

int profiler_wait(struct profiler *profiler)
{
	int r = 0;

	while (r == 0 && profiler->cuts.count)
		r = dispatch_next(profiler);
	return r;
}
