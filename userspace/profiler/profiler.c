/* A profiler's life: making it, starting and stopping it, and its counters. dispatch.c keeps it running. */
#include "profiler/profiler.h"

#include <linux/capability.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "elf/debuginfod.h"
#include "kernel/features.h"
#include "kernel/host.h"
#include "process/discovery.h"
#include "profiler/profiler_state.h"
#include "profiler/stall_source.h"

static struct source *(*const source_makers[SAMPLE_SOURCES])(struct profiler *) = {
	[SOURCE_TICK] = tick_source_new,   [SOURCE_WAIT] = wait_source_new,
	[SOURCE_STALL] = stall_source_new, [SOURCE_TASKS] = task_source_new,
	[SOURCE_FAULT] = fault_source_new,
};

static int check_host(const struct profiler_options *options, struct failure *failure)
{
	return IN_TURN(host_check_kernel(options->ignore_kernel_bug, failure), host_check_privileges(failure),
		       features_check(failure), host_check_procfs(failure));
}

static void report_host_limits(struct profiler *profiler)
{
	bool host_wide = is_host_wide(&profiler->options->selection);

	if (host_sysctl("net/core/bpf_jit_enable", 1) == 0)
		notices_add(&profiler->notices, "the BPF JIT is off, so sampling costs several times more; "
						"net.core.bpf_jit_enable=1 turns it on");
	if (host_wide && !host_has_capability(CAP_SYS_PTRACE))
		notices_add(&profiler->notices,
			    "without CAP_SYS_PTRACE, other users' processes may be missed");
	if (host_wide && !host_has_capability(CAP_DAC_READ_SEARCH) && !host_has_capability(CAP_DAC_OVERRIDE))
		notices_add(&profiler->notices,
			    "without CAP_DAC_READ_SEARCH, other users' processes may be missed");
}

void profiler_report_missing_python(struct profiler *profiler)
{
	const struct tracker *tracker = &profiler->tracker;

	if (profiler->stopped != UINT64_MAX && !is_host_wide(&profiler->options->selection) &&
	    tracker->seen && !tracker->found_python)
		notices_add(&profiler->notices,
			    "no Python interpreter was found in the target, so it has native "
			    "stacks only; `pyperfd doctor --pid N` says why");
}

/* There are two, so that unwind rules never queue behind DWARF. */
static int make_helpers(struct profiler *profiler, struct failure *failure)
{
	const struct profiler_options *options = profiler->options;
	const struct helper_options for_sampling = { options->layout_directory,
						     .debuginfod = options->debuginfod };
	const struct helper_options for_names = { .debuginfod = options->debuginfod, .only_names = true };
	int r = IN_TURN(helper_new(&for_sampling, &profiler->helper, failure),
			helper_new(&for_names, &profiler->names.helper, failure));

	/* Any question starts its processes, which then get ready while the BPF programs load. */
	if (r == 0)
		helper_page_in(profiler->helper, getpid(), (uintptr_t)profiler, NULL, NULL);
	return r;
}

static int choose_recipes(struct profiler *profiler, struct failure *failure)
{
	const struct profiler_options *options = profiler->options;
	int r = options->survey ? 0 : recipe_set_new(&options->recipes, &profiler->own_recipes, failure);

	profiler->recipes = options->survey ? options->survey->set : profiler->own_recipes;
	return r;
}

static int load_kernel(struct profiler *profiler, uint64_t seed, struct failure *failure)
{
	const struct profiler_options *options = profiler->options;
	const struct kernel_options choices = {
		.settings = {
			.seed = seed,
			.host_wide = is_host_wide(&options->selection),
			.follow_children = is_host_wide(&options->selection) || !options->selection.no_children,
			.frame_pointers = options->frame_pointers,
			.report_threads = profiler_names_threads(options),
			.look_period = type_set_uses(&options->types, SOURCE_STALL) ? stall_look_period(options->stall) : 0,
			.callbacks_only = !type_set_uses(&options->types, SOURCE_WAIT),
			.page_shift = profiler->pages.page_shift,
			.huge_page_order = profiler->pages.huge_page_order,
		},
		.sources = type_set_sources(&options->types) & ~SOURCE_BIT(SOURCE_TASKS),
		.frequency = options->frequency,
		.btf_path = options->btf_path,
		.cgroup = options->selection.cgroup,
		.time_programs = options->time_programs,
	};

	return kernel_new(&choices, &profiler->kernel, failure);
}

static int watch_descriptors(struct profiler *profiler)
{
	const int fds[] = {
		profiler->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC),
		kernel_fd(profiler->kernel),
		helper_fd(profiler->helper),
		naming_thread_fd(profiler->naming),
	};

	profiler->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (profiler->timer_fd < 0 || profiler->epoll_fd < 0)
		return -errno;
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		if (epoll_ctl(profiler->epoll_fd, EPOLL_CTL_ADD, fds[i],
			      &(struct epoll_event){ .events = EPOLLIN, .data.fd = fds[i] }) < 0)
			return -errno;
	return 0;
}

static int make_parts(struct profiler *profiler, uint64_t seed)
{
	const struct profiler_options *options = profiler->options;

	kernel_set_recipes(profiler->kernel, recipe_set_table(profiler->recipes));
	tracker_init(&profiler->tracker, &(struct tracker_options){
						 .selection = &options->selection,
						 .kernel = profiler->kernel,
						 .helper = profiler->helper,
						 .notices = &profiler->notices,
						 .on_other_record = recorder_add,
						 .on_process_record = recorder_add,
						 .context = &profiler->recorder,
					 });
	return IN_TURN(
		recorder_init(&profiler->recorder, options, &profiler->tracker, profiler->recipes, seed),
		kernel_symbols_new(kernel_names_addresses(profiler->kernel) ? kernel_name_address : NULL,
				   profiler->kernel, &profiler->names.kernel_symbols),
		naming_thread_new(&profiler->names, options, profiler->period, &profiler->naming),
		watch_descriptors(profiler));
}

int profiler_new(const struct profiler_options *options, struct profiler **ret, struct failure *failure)
{
	_cleanup_(profiler_freep) struct profiler *profiler = calloc(1, sizeof(*profiler));
	uint64_t seed = hash_number(0);
	int r;

	if (!profiler)
		return failure_set(failure, -ENOMEM, "%m");
	profiler->options = options;
	profiler->period = NS_PER_SECOND / options->frequency;
	if (type_set_uses(&options->types, SOURCE_FAULT))
		profiler->pages = page_sizes_of_host(seed);
	profiler->notices = (struct notices){ .callback = options->notice, .context = options->context };
	profiler->epoll_fd = profiler->timer_fd = -1;
	profiler->names = (struct name_sources){ .notices = &profiler->notices, .view = options->frames };
	profiler->stopped = profiler->next_rescan = UINT64_MAX;

	host_raise_file_limit();
	r = IN_TURN(options->debuginfod ? debuginfod_check(failure) : 0, choose_recipes(profiler, failure),
		    check_host(options, failure), discovery_check(&options->selection, failure),
		    make_helpers(profiler, failure), load_kernel(profiler, seed, failure));
	if (r < 0)
		return host_explain_file_limit(r, failure);

	r = make_parts(profiler, seed) ?: host_check_spare_files();
	if (r < 0)
		return host_explain_file_limit(failure_set(failure, r, "cannot set up the profiler: %m"),
					       failure);

	report_host_limits(profiler);
	*ret = TAKE_PTR(profiler);
	return 0;
}

static void free_sources(struct recorder *recorder)
{
	for (size_t i = 0; i < SAMPLE_SOURCES; i++) {
		struct source *source = recorder->sources[i];

		if (source && source->clear)
			source->clear(source);
		free(source);
	}
}

void profiler_free(struct profiler *profiler)
{
	if (!profiler)
		return;

	naming_thread_free(profiler->naming);
	kernel_symbols_free(profiler->names.kernel_symbols);
	helper_free(profiler->names.helper);
	helper_free(profiler->helper);
	free_sources(&profiler->recorder);
	recorder_clear(&profiler->recorder);
	tracker_clear(&profiler->tracker);
	kernel_free(profiler->kernel);
	recipe_set_free(profiler->own_recipes);
	array_clear(&profiler->cuts);
	notices_clear(&profiler->notices);
	closep(&profiler->timer_fd);
	closep(&profiler->epoll_fd);
	free(profiler);
}

int profiler_select(struct profiler *profiler, struct failure *failure)
{
	int r;

	helper_wait(profiler->helper);
	r = helper_start_error(profiler->helper);
	if (r < 0) {
		failure_set(failure, r, "cannot start the process that reads the target's files: %m");
		failure_advise(failure,
			       "It runs this program again, drops its privileges and sets a seccomp filter. "
			       "A sandbox around pyperfd must allow that.");
		return host_explain_file_limit(r, failure);
	}
	if (helper_keeps_capabilities(profiler->helper))
		notices_add(&profiler->notices,
			    "the process that parses files keeps its capabilities, because capset(2) is "
			    "refused; in a systemd unit, add SystemCallFilter=capset");

	/* With mappings reported before the scan, none falls between the two. */
	r = kernel_set_state(profiler->kernel, KERNEL_FOLLOWING) ?: discovery_scan(&profiler->tracker);
	tracker_publish(&profiler->tracker);
	profiler->started = profiler->profile_start = clock_now(CLOCK_MONOTONIC);
	return r < 0 ? failure_set(failure, r, "cannot look for the target's processes: %m") : 0;
}

static int make_sources(struct profiler *profiler)
{
	for (size_t i = 0; i < SAMPLE_SOURCES; i++) {
		if (!(type_set_sources(&profiler->options->types) & SOURCE_BIT(i)))
			continue;
		profiler->recorder.sources[i] = source_makers[i](profiler);
		if (!profiler->recorder.sources[i])
			return -ENOMEM;
	}
	return 0;
}

int profiler_start(struct profiler *profiler, struct failure *failure)
{
	int r = profiler_select(profiler, failure);

	if (r < 0)
		return r;

	r = IN_TURN(make_sources(profiler), kernel_set_state(profiler->kernel, KERNEL_SAMPLING),
		    profiler_catch_up(profiler));
	return r < 0 ? failure_set(failure, r, "cannot start sampling: %m") : 0;
}

uint64_t profiler_start_time(const struct profiler *profiler)
{
	return profiler->started;
}

void profiler_stop(struct profiler *profiler)
{
	if (profiler->stopped != UINT64_MAX)
		return;

	profiler->stopped = clock_now(CLOCK_MONOTONIC);
	kernel_set_state(profiler->kernel, KERNEL_IDLE);
}

int profiler_fd(const struct profiler *profiler)
{
	return profiler->epoll_fd;
}

bool profiler_target_gone(const struct profiler *profiler)
{
	const struct tracker *tracker = &profiler->tracker;

	return !is_host_wide(&profiler->options->selection) && profiler->started && !tracker->by_pid.count &&
	       backlog_is_empty(&tracker->backlog);
}

/* The tracker would lack a process whose exec is waiting for the helper. */
int profiler_list_processes(const struct profiler *profiler, pid_list *out)
{
	return kernel_list_processes(profiler->kernel, out);
}

void profiler_counters(const struct profiler *profiler, struct profiler_counters *ret)
{
	const struct kernel_usage usage = kernel_read_usage(profiler->kernel);
	struct kernel_counters kernel = {};
	struct helper_usage helpers = {};
	const struct process *process;

	kernel_read_counters(profiler->kernel, &kernel);
	helper_add_usage(profiler->helper, &helpers);
	helper_add_usage(profiler->names.helper, &helpers);

	*ret = profiler->recorder.counters;
	ret->samples_taken += kernel.programs.ticks_sent;
	ret->events_lost = kernel.programs.events_lost + kernel.side_band_lost;
	ret->processes_seen = profiler->tracker.seen;
	ret->processes_refused = profiler->tracker.refused + kernel.programs.processes_refused;
	ret->helper_user_ns = helpers.user_ns;
	ret->helper_system_ns = helpers.system_ns;

	MAP_FOREACH(process, &profiler->tracker.by_pid)
		ret->processes += !process->ignored;
	ret->code_objects = profiler->recorder.codes.current.by_id.count;
	ret->unwind_pages = usage.unwind_pages;
	ret->bpf_map_bytes = usage.map_bytes;
	ret->bpf_runs = usage.runs;
	ret->bpf_run_ns = usage.run_ns;
}
