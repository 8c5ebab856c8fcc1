#include "process/tracker.h"

#include "base/clock.h"
#include "process/proc_scan.h"

/* No interpreter starts up faster. */
#define PROMPT_SELECTION (3 * NS_PER_MS)

/* Only /proc shows what was unmapped. It is read soon after a change, then ever more rarely. */
#define FIRST_SYNC_INTERVAL (5 * NS_PER_SECOND)
#define LAST_SYNC_INTERVAL (3600 * NS_PER_SECOND)
#define MAX_SYNCS_AT_ONCE 32

void tracker_clear(struct tracker *tracker)
{
	struct process *process;

	MAP_FOREACH(process, &tracker->by_image)
		process_free(process);
	map_clear(&tracker->by_pid);
	map_clear(&tracker->by_image);
	exec_table_clear(&tracker->execs);
	array_clear(&tracker->changed);
	backlog_clear(&tracker->backlog);
	rule_loader_clear(&tracker->rules);
	module_finder_clear(&tracker->finder);
	module_table_clear(&tracker->modules);
}

static bool follows_host(const struct tracker *tracker)
{
	return is_host_wide(tracker->options.selection);
}

static int mark_changed(struct tracker *tracker, struct process *process)
{
	if (!process->changed && array_push(&tracker->changed, process) < 0)
		return -ENOMEM;
	process->changed = true;
	return 0;
}

static void publish(struct tracker *tracker, struct process *process)
{
	struct process_config config;
	bool refused;

	process_configure(process, &config);
	refused = kernel_configure(tracker->options.kernel, process->image, &config) < 0;
	tracker->refused += refused && !process->refused;
	process->refused = refused;
	if (process->stale_until == UINT64_MAX)
		process->stale_until = clock_now(CLOCK_MONOTONIC);
}

void tracker_publish(struct tracker *tracker)
{
	/* A child is sampled by its parent's configuration until it has its own, so deletions come last. */
	ARRAY_FOREACH(process, &tracker->changed) {
		(*process)->changed = false;
		if (!(*process)->retired)
			publish(tracker, *process);
	}
	ARRAY_FOREACH(process, &tracker->changed) {
		if ((*process)->retired) {
			kernel_configure(tracker->options.kernel, (*process)->image, NULL);
			process_free(map_remove(&tracker->by_image, (*process)->image));
		}
	}
	tracker->changed.count = 0;
}

static int retire(struct tracker *tracker, struct process *process)
{
	if (!process || process->retired)
		return 0;

	if (map_get(&tracker->by_pid, process->pid) == process)
		map_remove(&tracker->by_pid, process->pid);
	process->retired = true;
	return mark_changed(tracker, process);
}

/* Takes the process over. It succeeds whatever had its PID, unless that is known to be later. */
static int add(struct tracker *tracker, struct process *process)
{
	struct process *other = map_get(&tracker->by_pid, process->pid);
	int r = map_put(&tracker->by_image, process->image, process);

	if (r < 0) {
		process_free(process);
		return r;
	}
	if (other && other->since > process->since)
		return retire(tracker, process);
	return IN_TURN(retire(tracker, other), map_put(&tracker->by_pid, process->pid, process),
		       mark_changed(tracker, process));
}

static int admit(struct tracker *tracker, struct process *process)
{
	const struct selection *selection = tracker->options.selection;
	const struct candidate candidate = {
		.pid = process->pid,
		.name = process->name,
		.executable = process->executable ? process->executable->path : "",
		.python_version = process->python_module ? process->python.version : NULL,
	};
	struct admission admission = {};

	tracker->found_python |= process->python_module != NULL;
	process->ignored = selection->admit && !selection->admit(selection->context, &candidate, &admission);
	if (!process->ignored && process->python_module && !process->python.supported)
		notices_add(tracker->options.notices, "%s gets native stacks only: %s",
			    process->python_module->path, process->python.problem);
	return process_set_labels(process, admission.labels);
}

/* Like add(), for a process that is not a fork. Much may be queued behind it, so the kernel hears at once. */
static int add_selected(struct tracker *tracker, struct process *process)
{
	int r = admit(tracker, process);

	if (r < 0) {
		process_free(process);
		return r;
	}

	tracker->seen += !process->ignored;
	publish(tracker, process);
	return add(tracker, process);
}

static bool kernel_has(const struct tracker *tracker, pid_t pid, uint64_t image)
{
	return kernel_process_image(tracker->options.kernel, pid) == image;
}

static void schedule_sync(struct process *process, uint64_t now, uint64_t interval)
{
	process->sync_interval = MIN(interval, LAST_SYNC_INTERVAL);
	process->next_sync = MIN(process->next_sync, now + process->sync_interval);
}

/* Leaves the process as it was if /proc no longer shows this image. */
static int sync_space(struct tracker *tracker, struct process *process, uint64_t since)
{
	_cleanup_(space_clear) struct space space = {};
	pid_t tid = proc_living_thread(process->pid);
	struct module *executable;
	int r = tid < 0 ? tid :
			  process_read_space(process, &tracker->finder, tid, since, &space, &executable);

	if (r == -ENOMEM || r == -EINPROGRESS)
		return r;
	/* The file ends early, with no error, if the thread exits while it is read. */
	if (r == 0 && proc_thread_alive(process->pid, tid) &&
	    kernel_has(tracker, process->pid, process->image))
		process_set_space(process, &space, executable);
	return 0;
}

/* The kernel's image of a living process, after adding an entry if need be. Otherwise 0. */
static uint64_t enter_in_kernel(struct tracker *tracker, pid_t pid, uint32_t flags)
{
	struct kernel *kernel = tracker->options.kernel;
	const struct process_entry entry = { .image = image_id(pid, clock_now(CLOCK_MONOTONIC)),
					     .flags = flags };
	int r = kernel_add_process(kernel, pid, &entry);

	tracker->refused += r == -E2BIG;
	if (r < 0)
		return kernel_process_image(kernel, pid);
	if (proc_living_thread(pid) > 0)
		return entry.image;

	/* It may have exited before the entry was there to be deleted. */
	kernel_remove_process(kernel, pid);
	return 0;
}

/* Takes up the running process that a record is about, if the target covers it. */
static int adopt(struct tracker *tracker, const struct record *record)
{
	const struct selection *selection = tracker->options.selection;
	_cleanup_(process_freep) struct process *process = NULL;
	pid_t pid = (pid_t)record->pid;
	bool dormant = selection->from_exec && pid == selection->pids[0];
	uint32_t flags = follows_host(tracker) ? 0 : PROCESS_FOLLOWED | (dormant ? PROCESS_DORMANT : 0);
	uint64_t now = clock_now(CLOCK_MONOTONIC), image = enter_in_kernel(tracker, pid, flags);
	struct task_status status;
	int r;

	if (!image || map_get(&tracker->by_image, image) || proc_task_status(pid, pid, &status) < 0)
		return 0;

	r = process_new(pid, image, now, status.name, &process);
	if (r < 0)
		return r;
	if (dormant && !tracker->seen)
		return add(tracker, TAKE_PTR(process));

	r = sync_space(tracker, process, record->time);
	if (r < 0 || (follows_host(tracker) && !process->python_module))
		return r;

	schedule_sync(process, now, LAST_SYNC_INTERVAL / 16);
	tracker->selected_late = true;
	return add_selected(tracker, TAKE_PTR(process));
}

int tracker_process_of(struct tracker *tracker, const struct record *record, struct process **ret)
{
	struct process *process = map_get(&tracker->by_image, record->image);
	int r = 0;

	if (!process && kernel_has(tracker, (pid_t)record->pid, record->image)) {
		r = adopt(tracker, record);
		process = map_get(&tracker->by_image, record->image);
	}
	if (r == 0 && !process)
		r = IN_TURN(process_new((pid_t)record->pid, record->image, 0, "unknown", &process),
			    add(tracker, process), retire(tracker, process));
	if (r < 0)
		return r;

	*ret = process;
	return 0;
}

static int on_scan(struct tracker *tracker, const struct record *record)
{
	int r = 1;

	if (map_get(&tracker->by_pid, record->pid))
		return 0;
	if (follows_host(tracker))
		r = module_finder_runs_python(&tracker->finder, (pid_t)record->pid, record->time);
	return r > 0 ? adopt(tracker, record) : r;
}

static int on_fork(struct tracker *tracker, const struct process_record *record)
{
	const struct process *parent = map_get(&tracker->by_image, record->parent_image);
	_cleanup_(process_freep) struct process *process = NULL;
	const struct record *header = &record->header;
	int r;

	if (!parent)
		return follows_host(tracker) ? 0 : adopt(tracker, header);

	r = IN_TURN(process_new((pid_t)header->pid, header->image, header->time, parent->name, &process),
		    process_inherit(process, parent));
	if (r < 0)
		return r;

	tracker->seen += !process->ignored;
	return add(tracker, TAKE_PTR(process));
}

static int select_exec(struct tracker *tracker, const struct process_record *record, const struct exec *exec)
{
	_cleanup_(process_freep) struct process *process = NULL;
	const struct record *header = &record->header;
	size_t count = exec ? exec->count : 0;
	int r = process_new((pid_t)header->pid, header->image, header->time, record->name, &process);

	for (size_t i = 0; i < count; i++)
		module_finder_prefetch(&tracker->finder, &exec->mappings[i], header->time);
	for (size_t i = 0; i < count && r == 0; i++)
		r = process_map(process, &tracker->finder, &exec->mappings[i], header->time);
	if (r == 0 && !process->executable)
		r = sync_space(tracker, process, header->time);
	if (r < 0)
		return r;

	tracker->selected_late |=
		follows_host(tracker) && clock_now(CLOCK_MONOTONIC) > header->time + PROMPT_SELECTION;
	return add_selected(tracker, TAKE_PTR(process));
}

static int on_exec(struct tracker *tracker, const struct process_record *record)
{
	const struct record *header = &record->header;
	const struct exec *exec = exec_table_find(&tracker->execs, (pid_t)header->pid);
	struct process *before = map_get(&tracker->by_pid, header->pid);
	int r = before && before->since <= header->time ? retire(tracker, before) : 0;

	if (r < 0 || !follows_host(tracker))
		return r ?: select_exec(tracker, record, exec);

	/* A program that links to libpython is adopted when its loader maps that. */
	if (exec && exec->count)
		r = module_finder_is_python(&tracker->finder, &exec->mappings[0], header->time);
	return r > 0 ? select_exec(tracker, record, exec) : r;
}

static int on_process_record(struct tracker *tracker, const struct process_record *record)
{
	const struct record *header = &record->header;
	struct process *known = map_get(&tracker->by_image, header->image);
	int r = 0;

	if (header->type == RECORD_EXIT) {
		r = retire(tracker, known);
	} else {
		tracker->last_activity = MAX(tracker->last_activity, (uint64_t)header->time);
		if (!known)
			r = header->type == RECORD_FORK ? on_fork(tracker, record) : on_exec(tracker, record);
	}

	if (r != -EINPROGRESS)
		exec_table_end(&tracker->execs, (pid_t)header->pid);
	return r;
}

static int on_mapping(struct tracker *tracker, struct process *process, const struct mapped_file *mapping,
		      uint64_t time)
{
	const struct module *python = process->python_module;
	int r = process_map(process, &tracker->finder, mapping, time);

	if (r == 0 && process->python_module != python) {
		r = admit(tracker, process);
		publish(tracker, process);
	}
	schedule_sync(process, time, FIRST_SYNC_INTERVAL);
	return r ?: mark_changed(tracker, process);
}

static int on_side_band(struct tracker *tracker, const struct record *record)
{
	const struct mapped_file mapping = side_band_mapping(record);
	struct process *process = map_get(&tracker->by_pid, record->pid);
	int r;

	if (!process && !follows_host(tracker))
		return 0;
	tracker->last_activity = MAX(tracker->last_activity, (uint64_t)record->time);
	if (record->type == RECORD_EXEC_BEGIN)
		return exec_table_begin(&tracker->execs, (pid_t)record->pid, record->time);
	r = exec_table_add_mapping(&tracker->execs, (pid_t)record->pid, &mapping);
	if (r != 0)
		return r;

	/* What /proc showed at adoption takes in everything before it. */
	if (process)
		return record->time < process->since ? 0 :
						       on_mapping(tracker, process, &mapping, record->time);
	r = module_finder_is_python(&tracker->finder, &mapping, record->time);
	return r > 0 ? adopt(tracker, record) : r;
}

static int handle_record(void *context, const struct record *record, size_t size)
{
	struct tracker *tracker = context;

	switch (record->type) {
	case RECORD_FORK:
	case RECORD_EXEC:
	case RECORD_EXIT:
		return on_process_record(tracker, (const struct process_record *)record);
	case RECORD_EXEC_BEGIN:
	case RECORD_MAPPING:
		return on_side_band(tracker, record);
	case RECORD_SCAN:
		return on_scan(tracker, record);
	default:
		return tracker->options.on_other_record(tracker->options.context, record, size);
	}
}

void tracker_init(struct tracker *tracker, const struct tracker_options *options)
{
	*tracker = (struct tracker){
		.options = *options,
		.backlog = { .handler = handle_record, .context = tracker },
		.finder = { .modules = &tracker->modules,
			    .backlog = &tracker->backlog,
			    .notices = options->notices },
		.rules = { .kernel = options->kernel, .backlog = &tracker->backlog },
	};
	module_table_init(&tracker->modules, options->helper);
}

int tracker_submit(void *context, const struct record *record, size_t size)
{
	struct tracker *tracker = context;

	/* The file is opened while its record waits, since it may be deleted or its process may exit. */
	if (record->type == RECORD_MAPPING && backlog_has(&tracker->backlog, (pid_t)record->pid) &&
	    (!follows_host(tracker) || map_get(&tracker->by_pid, record->pid))) {
		const struct mapped_file mapping = side_band_mapping(record);

		module_finder_prefetch(&tracker->finder, &mapping, record->time);
	}
	return backlog_submit(&tracker->backlog, record, size);
}

int tracker_want(struct tracker *tracker, struct process *process, struct mapping *mapping)
{
	module_mark_sampled(mapping->module);
	mapping->wanted = ++process->space.last_wanted;
	return mapping->published ? 0 : mark_changed(tracker, process);
}

int tracker_recheck(struct tracker *tracker, struct process *process)
{
	process->next_sync = 0;
	return kernel_has(tracker, process->pid, process->image) ? 0 : retire(tracker, process);
}

int tracker_readmit(struct tracker *tracker)
{
	struct process *process;

	tracker->selected_late = true;
	MAP_FOREACH(process, &tracker->by_pid) {
		int r = admit(tracker, process) ?: mark_changed(tracker, process);

		if (r < 0)
			return r;
	}
	return 0;
}

static int refresh(struct tracker *tracker, struct process *process, uint64_t now)
{
	const struct module *python = process->python_module;
	int r;

	process->sync_began = process->sync_began ?: now;
	r = sync_space(tracker, process, process->sync_began);
	if (r == -EINPROGRESS) {
		tracker->syncs_waiting = true;
		return 0;
	}

	process->sync_began = 0;
	process->next_sync = UINT64_MAX;
	schedule_sync(process, now, MAX(4 * process->sync_interval, FIRST_SYNC_INTERVAL));
	if (r == 0 && process->python_module != python)
		r = admit(tracker, process);
	return r ?: mark_changed(tracker, process);
}

/* Goes on from where it last stopped, so that each process gets its turn however many are due. */
static int refresh_some(struct tracker *tracker, uint64_t now)
{
	int r = 0;

	for (size_t syncs = 0; syncs < MAX_SYNCS_AT_ONCE && r == 0;) {
		struct process *process = map_next(&tracker->by_pid, &tracker->sync_cursor);

		if (!process) {
			tracker->sync_cursor = 0;
			break;
		}
		/* Records that still wait must meet the mappings of their own time. */
		if (process->next_sync <= now && !backlog_has(&tracker->backlog, process->pid)) {
			r = refresh(tracker, process, now);
			syncs++;
		} else if (process->refused && tracker->by_pid.count <= MAX_SELECTED_PROCESSES) {
			r = mark_changed(tracker, process);
		}
	}
	return r;
}

int tracker_tidy(struct tracker *tracker, uint64_t now)
{
	exec_table_expire(&tracker->execs, MIN(now, backlog_oldest(&tracker->backlog)));
	module_finder_expire(&tracker->finder, now);
	return refresh_some(tracker, now);
}

int tracker_resume_syncs(struct tracker *tracker)
{
	struct process *process;
	int r = 0;

	if (!tracker->syncs_waiting || tracker->backlog.answered < tracker->backlog.asked)
		return 0;

	tracker->syncs_waiting = false;
	MAP_FOREACH(process, &tracker->by_pid)
		if (r == 0 && process->sync_began && !backlog_has(&tracker->backlog, process->pid))
			r = refresh(tracker, process, clock_now(CLOCK_MONOTONIC));
	return r;
}

int tracker_wait(struct tracker *tracker)
{
	int r = 0;

	while (r == 0 && !backlog_is_empty(&tracker->backlog))
		r = helper_wait(tracker->options.helper) ?: backlog_retry(&tracker->backlog);
	return r;
}
