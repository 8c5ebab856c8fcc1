#include "profiler/profiler.h"

#include <linux/capability.h>
#include <malloc.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "elf/debuginfod.h"
#include "kernel/host.h"
#include "process/discovery.h"
#include "profiler/state.h"

#define TIDYING_INTERVAL NS_PER_SECOND
/* Short threads must be asked for their names before they end. */
#define THREADS_INTERVAL (100 * NS_PER_MS)
/* How long the target counts as busy with loading code, and how often others' records are cleared away. */
#define ATTENTION_SPAN NS_PER_SECOND
#define MUTED_INTERVAL (200 * NS_PER_MS)
#define CLOCK_STEP (100 * (int64_t)NS_PER_MS)

static bool uses(const struct profiler *profiler, enum sample_source source)
{
	return profile_type_uses(profiler->options->types.items[0], source);
}

static int on_record(void *context, const struct record *record, size_t size)
{
	struct profiler *profiler = context;

	if (record->type == RECORD_FORK || record->type == RECORD_EXEC || record->type == RECORD_EXIT)
		return tracker_on_record(&profiler->tracker, (const struct process_record *)record);
	return recorder_add(profiler->recorder, record, size);
}

static int on_side_band(void *context, const struct side_band_event *event)
{
	return tracker_on_side_band(&((struct profiler *)context)->tracker, event);
}

static int check_host(const struct profiler_options *options, struct failure *failure)
{
	return IN_TURN(host_check_kernel(options->ignore_kernel_bug, failure), host_check_privileges(failure),
		       host_check_btf(options->btf_path, failure), host_check_procfs(failure));
}

static void mention_handicaps(struct profiler *profiler)
{
	bool host_wide = is_host_wide(profiler->options);

	if (host_sysctl("net/core/bpf_jit_enable", 1) == 0)
		notices_add(&profiler->notices, "the BPF JIT is off, so sampling costs several times more; "
						"net.core.bpf_jit_enable=1 turns it on");
	if (uses(profiler, SOURCE_WAIT) && !profiler->programs->iterator)
		notices_add(&profiler->notices, "this kernel has no BTF of its own, so threads that are "
						"blocked already will be missing");
	if (host_wide && !host_has_capability(CAP_SYS_PTRACE))
		notices_add(&profiler->notices,
			    "without CAP_SYS_PTRACE, other users' processes may be missed");
	if (host_wide && !host_has_capability(CAP_DAC_READ_SEARCH) && !host_has_capability(CAP_DAC_OVERRIDE))
		notices_add(&profiler->notices,
			    "without CAP_DAC_READ_SEARCH, other users' processes may be missed");
}

static void mention_missing_python(struct profiler *profiler)
{
	if (!is_host_wide(profiler->options) && profiler->tracker.seen && !profiler->tracker.met_python)
		notices_add(&profiler->notices,
			    "no Python interpreter was found in the target, so it has native "
			    "stacks only; `pyperfd doctor --pid N` says why");
}

static int load_programs(struct profiler *profiler, uint64_t cgroup, struct failure *failure)
{
	const struct profiler_options *options = profiler->options;
	const struct programs_options choices = {
		.settings = {
			.seed = hash_number(0),
			.cgroup_id = cgroup,
			.host_wide = is_host_wide(options),
			.follow_children = is_host_wide(options) || !options->no_children,
			.frame_pointers = options->frame_pointers,
			.report_threads = options->threads,
		},
		.btf_path = options->btf_path,
		.frequency = options->frequency,
		.waits = uses(profiler, SOURCE_WAIT),
	};
	int r = programs_load(&choices, &profiler->programs, failure);

	if (r < 0)
		return r;

	profiler->tracker.programs = profiler->programs;
	mention_handicaps(profiler);
	return 0;
}

static int open_events(struct profiler *profiler, struct failure *failure)
{
	const struct stream_handlers handlers = { profiler, on_record, on_side_band };
	const struct programs *programs = profiler->programs;
	uint64_t period = uses(profiler, SOURCE_TICK) ? profiler->recorder->period : 0;
	int r;

	profiler->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	profiler->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
	if (profiler->epoll_fd < 0 || profiler->timer_fd < 0 ||
	    epoll_ctl(profiler->epoll_fd, EPOLL_CTL_ADD, profiler->timer_fd,
		      &(struct epoll_event){ .events = EPOLLIN }) < 0)
		return failure_set(failure, -errno, "cannot set up a timer: %m");

	r = perf_events_new(programs->cpu_count, programs->tick, period, &profiler->clocks, failure);
	if (r < 0)
		return r;

	r = stream_new(programs, profiler->clocks, profiler->epoll_fd, &handlers, &profiler->stream);
	return r < 0 ? failure_set(failure, r, "cannot map the ring buffer: %m") : 0;
}

int profiler_new(const struct profiler_options *options, struct profiler **ret, struct failure *failure)
{
	_cleanup_(profiler_freep) struct profiler *profiler = malloc(sizeof(*profiler));
	uint64_t cgroup;
	int r;

	if (!profiler)
		return failure_set(failure, -ENOMEM, "%m");
	*profiler = (struct profiler){
		.options = options,
		.epoll_fd = -1,
		.timer_fd = -1,
		.notices.options = options,
		.tracker = { .options = options, .notices = &profiler->notices },
	};

	r = IN_TURN(options->debuginfod ? debuginfod_check(failure) : 0, check_host(options, failure),
		    discovery_check(options, &cgroup, failure),
		    module_table_init(&profiler->tracker.modules, options->layout_directory, failure),
		    load_programs(profiler, cgroup, failure));
	if (r < 0)
		return r;

	if (recorder_new(&profiler->tracker, profiler->programs, &profiler->recorder) < 0)
		return failure_set(failure, -ENOMEM, "%m");
	r = open_events(profiler, failure);
	if (r < 0)
		return r;

	*ret = TAKE_PTR(profiler);
	return 0;
}

void profiler_free(struct profiler *profiler)
{
	if (!profiler)
		return;

	ARRAY_FOREACH(cut, &profiler->cuts)
		profile_free(cut->profile);
	array_clear(&profiler->cuts);
	stream_free(profiler->stream);
	perf_events_free(profiler->clocks);
	recorder_free(profiler->recorder);
	tracker_clear(&profiler->tracker);
	programs_free(profiler->programs);
	notices_clear(&profiler->notices);
	closep(&profiler->timer_fd);
	closep(&profiler->epoll_fd);
	free(profiler);
}

static int set_timer(struct profiler *profiler, uint64_t now)
{
	uint64_t due = profiler->next_tidying;

	if (uses(profiler, SOURCE_WAIT))
		due = MIN(due, profiler->search.due);
	if (profiler->options->threads)
		due = MIN(due, now + THREADS_INTERVAL);
	if (profiler->cuts.count)
		due = now;
	if (profiler->muted)
		due = MIN(due, now + MUTED_INTERVAL);
	if (profiler->timer > now && profiler->timer <= due)
		return 0;

	profiler->timer = due;
	if (timerfd_settime(profiler->timer_fd, TFD_TIMER_ABSTIME,
			    &(struct itimerspec){ .it_value = clock_timespec(due) }, NULL) < 0)
		return -errno;
	return 0;
}

int profiler_start(struct profiler *profiler, struct failure *failure)
{
	/* With the side-band records on before the scan, no mapping falls between the two. */
	int r = perf_events_enable(profiler->clocks, true) ?: discovery_scan(&profiler->tracker);

	if (r == 0) {
		tracker_publish(&profiler->tracker);
		profiler->profile_start = profiler->recorder->waits.floor = clock_now(CLOCK_MONOTONIC);
		profiler->next_tidying = profiler->profile_start + TIDYING_INTERVAL;
		search_start(profiler);
		__atomic_store_n(&profiler->programs->shared->sampling, true, __ATOMIC_RELEASE);
		r = set_timer(profiler, profiler->profile_start);
	}
	return r < 0 ? failure_set(failure, r, "cannot start sampling: %m") : 0;
}

void profiler_stop(struct profiler *profiler)
{
	if (!TAKE(profiler->programs->shared->sampling, false))
		return;

	/* This interrupts each CPU, and so waits for any sample that is being taken. */
	profiler->recorder->stopped = clock_now(CLOCK_MONOTONIC);
	perf_events_enable(profiler->clocks, false);
}

int profiler_fd(const struct profiler *profiler)
{
	return profiler->epoll_fd;
}

int profiler_drain(struct profiler *profiler)
{
	int r = stream_drain(profiler->stream);

	tracker_publish(&profiler->tracker);
	return r ?: recorder_name_threads(profiler->recorder);
}

static int keep_budgets(struct profiler *profiler)
{
	int r;

	if (!recorder_over_budget(profiler->recorder))
		return 0;

	stream_hold(profiler->stream);
	r = recorder_make_room(profiler->recorder);
	stream_release(profiler->stream);
	return r ?: profiler_drain(profiler);
}

static int make_good_losses(struct profiler *profiler)
{
	uint64_t mappings_lost = perf_events_lost(profiler->clocks);
	struct cpu_counters counters = {};
	int r = programs_read_counters(profiler->programs, &counters);
	bool from_ring = TAKE(profiler->events_lost, counters.events_lost) != counters.events_lost;
	bool from_side_band = TAKE(profiler->mappings_lost, mappings_lost) != mappings_lost;

	if (r < 0 || !(from_ring || from_side_band))
		return r;
	if (from_ring)
		recorder_doubt_waits(profiler->recorder);
	return discovery_rescan(&profiler->tracker);
}

static int tidy(struct profiler *profiler, uint64_t now)
{
	int r;

	profiler->next_tidying = now + TIDYING_INTERVAL;
	perf_events_revive(profiler->clocks);
	recorder_allow_recovery(profiler->recorder);
	r = make_good_losses(profiler) ?: tracker_tidy(&profiler->tracker, now);
	tracker_publish(&profiler->tracker);
	return r;
}

/*
 * Side-band records come from the whole host. While only others make them they wake nobody: the target's
 * execs still do, and so does its first sample in new code.
 */
static int mute_strangers(struct profiler *profiler, uint64_t now)
{
	uint64_t records = perf_events_records_read(profiler->clocks);
	bool noisy = TAKE(profiler->side_band_records, records) != records;
	bool mute = noisy && now > profiler->tracker.last_activity + ATTENTION_SPAN;

	if (TAKE(profiler->muted, mute) == mute)
		return 0;
	return stream_mute_side_band(profiler->stream, mute) ?: mute ? 0 : profiler_drain(profiler);
}

int profiler_dispatch(struct profiler *profiler)
{
	struct epoll_event events[3];
	uint64_t now;
	int r;

	/* This only re-arms the descriptor: every source is looked at anyway. */
	epoll_wait(profiler->epoll_fd, events, ARRAY_SIZE(events), 0);
	profiler->wakeups++;
	r = profiler_drain(profiler) ?: keep_budgets(profiler);

	now = clock_now(CLOCK_MONOTONIC);
	if (r == 0 && now >= profiler->next_tidying)
		r = tidy(profiler, now);
	if (r == 0 && uses(profiler, SOURCE_WAIT) && now >= profiler->search.due)
		r = search_as_needed(profiler, now);
	return IN_TURN(r, profiler_wait(profiler), mute_strangers(profiler, now),
		       set_timer(profiler, clock_now(CLOCK_MONOTONIC)));
}

bool profiler_target_gone(const struct profiler *profiler)
{
	return !is_host_wide(profiler->options) && profiler->profile_start && !profiler->tracker.by_pid.count;
}

int profiler_readmit(struct profiler *profiler)
{
	int r = profiler_drain(profiler) ?: tracker_readmit(&profiler->tracker);

	tracker_publish(&profiler->tracker);
	return r;
}

int profiler_collect(struct profiler *profiler, struct profile **ret)
{
	uint64_t present = clock_now(CLOCK_MONOTONIC), now = MIN(present, profiler->recorder->stopped);
	uint64_t start = clock_now(CLOCK_REALTIME) - (present - profiler->profile_start);
	struct cpu_counters counters = {};
	int r = profiler_drain(profiler) ?: programs_read_counters(profiler->programs, &counters);

	if (r < 0)
		return r;

	if (now != profiler->recorder->stopped)
		stream_hold(profiler->stream);
	r = IN_TURN(recorder_add_lost(profiler->recorder,
				      counters.ticks_lost - TAKE(profiler->ticks_lost, counters.ticks_lost)),
		    recorder_collect(profiler->recorder, now, ret));
	stream_release(profiler->stream);
	if (r < 0)
		return r;

	/* The two clocks are read apart, yet profiles must meet exactly unless the wall clock was set. */
	if (llabs((int64_t)(start - profiler->wall_start)) < CLOCK_STEP)
		start = profiler->wall_start;
	if (now == profiler->recorder->stopped)
		mention_missing_python(profiler);
	profile_set_time(*ret, start, now - TAKE(profiler->profile_start, now));
	profiler->wall_start = start + profile_info(*ret)->duration;
	/* The tally was many small blocks, which the allocator would keep. */
	malloc_trim(0);
	return 0;
}

int profiler_cut(struct profiler *profiler, profiles_callback callback, void *context)
{
	struct cut cut = { callback, context, NULL };

	return IN_TURN(array_reserve(&profiler->cuts, profiler->cuts.count + 1),
		       profiler_collect(profiler, &cut.profile), array_push(&profiler->cuts, cut),
		       set_timer(profiler, clock_now(CLOCK_MONOTONIC)));
}

int profiler_wait(struct profiler *profiler)
{
	int r = 0;

	while (r >= 0 && profiler->cuts.count) {
		struct cut cut = profiler->cuts.items[0];

		memmove(profiler->cuts.items, profiler->cuts.items + 1, --profiler->cuts.count * sizeof(cut));
		r = cut.callback(cut.context, &cut.profile, 1);
		profile_free(cut.profile);
	}
	return MIN(r, 0);
}

void profiler_counters(const struct profiler *profiler, struct profiler_counters *ret)
{
	const struct recorder *recorder = profiler->recorder;
	const struct process *process;
	struct cpu_counters kernel = {};

	programs_read_counters(profiler->programs, &kernel);
	*ret = recorder->counters;
	ret->samples_taken += kernel.ticks_taken;
	ret->samples_lost += kernel.ticks_lost;
	ret->events_lost = kernel.events_lost + perf_events_lost(profiler->clocks);
	ret->processes_seen = profiler->tracker.seen;
	ret->processes_refused = profiler->tracker.refused + kernel.processes_refused;
	ret->wakeups = profiler->wakeups;

	MAP_FOREACH(process, &profiler->tracker.by_pid)
		ret->processes += !process->ignored;
	ret->code_objects = recorder->codes.current.by_id.count;
	ret->unwind_pages = intern_count(&recorder->rules.pages);
	ret->bpf_map_bytes = programs_map_bytes(profiler->programs);
	programs_run_time(profiler->programs, &ret->bpf_runs, &ret->bpf_run_ns);
}
