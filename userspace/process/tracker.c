#include "process/tracker.h"

#include <bpf/bpf.h>

#include "base/clock.h"
#include "base/hash.h"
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
	module_table_clear(&tracker->modules);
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
	refused = bpf_map_update_elem(tracker->programs->configs, &process->image, &config, BPF_ANY) < 0;
	tracker->programs->shared->selection_changed = hash_number(clock_now(CLOCK_MONOTONIC));
	tracker->refused += refused && !process->refused;
	process->refused = refused;
	if (process->misled_until == UINT64_MAX)
		process->misled_until = clock_now(CLOCK_MONOTONIC);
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
			bpf_map_delete_elem(tracker->programs->configs, &(*process)->image);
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
	const struct profiler_options *options = tracker->options;
	const struct candidate candidate = {
		.pid = process->pid,
		.name = process->name,
		.executable = process->executable ? process->executable->path : "",
		.python_version = process->python_module ? process->python.version : NULL,
	};
	struct admission admission = {};

	tracker->met_python |= process->python_module != NULL;
	process->ignored = options->admit && !options->admit(options->context, &candidate, &admission);
	if (!process->ignored && process->python_module && !process->python.supported)
		notices_add(tracker->notices, "%s gets native stacks only: %s", process->python_module->path,
			    process->python.problem);
	return process_set_labels(process, admission.labels);
}

/* Like add(), for a process that is not a fork. Much may be queued behind it, so the kernel hears at once. */
static int welcome(struct tracker *tracker, struct process *process)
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

/* 0 if the kernel has no entry for the PID. */
static uint64_t image_in_kernel(const struct tracker *tracker, pid_t pid)
{
	struct process_entry entry;

	return bpf_map_lookup_elem(tracker->programs->processes, &pid, &entry) == 0 ? entry.image : 0;
}

static void schedule_sync(struct process *process, uint64_t now, uint64_t interval)
{
	process->sync_interval = MIN(interval, LAST_SYNC_INTERVAL);
	process->next_sync = MIN(process->next_sync, now + process->sync_interval);
}

/* Leaves the process as it was if /proc no longer shows this image. */
static int sync_space(struct tracker *tracker, struct process *process)
{
	_cleanup_(space_clear) struct space space = {};
	pid_t tid = proc_living_thread(process->pid);
	struct module *executable;
	int r = tid < 0 ? tid : process_read_space(process, &tracker->modules, tid, &space, &executable);

	if (r == -ENOMEM)
		return r;
	/* The file ends early, with no error, if the thread exits while it is read. */
	if (r == 0 && proc_thread_alive(process->pid, tid) &&
	    image_in_kernel(tracker, process->pid) == process->image)
		process_set_space(process, &space, executable);
	return 0;
}

/* The kernel's image of a living process, after adding an entry if need be. Otherwise 0. */
static uint64_t enter_in_kernel(struct tracker *tracker, pid_t pid, uint32_t flags)
{
	const struct process_entry entry = { .image = image_id(pid, clock_now(CLOCK_MONOTONIC)),
					     .flags = flags };
	int r = bpf_map_update_elem(tracker->programs->processes, &pid, &entry, BPF_NOEXIST);

	tracker->refused += r == -E2BIG;
	if (r < 0)
		return image_in_kernel(tracker, pid);
	if (proc_living_thread(pid) > 0)
		return entry.image;

	/* It may have exited before the entry was there to be deleted. */
	bpf_map_delete_elem(tracker->programs->processes, &pid);
	return 0;
}

int tracker_adopt(struct tracker *tracker, pid_t pid)
{
	_cleanup_(process_freep) struct process *process = NULL;
	bool dormant = tracker->options->from_exec && pid == tracker->options->pids[0];
	uint32_t flags =
		is_host_wide(tracker->options) ? 0 : PROCESS_FOLLOWED | (dormant ? PROCESS_DORMANT : 0);
	uint64_t now = clock_now(CLOCK_MONOTONIC), image = enter_in_kernel(tracker, pid, flags);
	struct task_status status;
	int r;

	if (!image || proc_task_status(pid, pid, &status) < 0)
		return false;
	if (map_get(&tracker->by_image, image))
		return true;

	r = process_new(pid, image, now, status.name, &process);
	if (r < 0)
		return r;
	if (dormant && !tracker->seen)
		return add(tracker, TAKE_PTR(process)) ?: true;

	r = sync_space(tracker, process);
	if (r < 0 || (is_host_wide(tracker->options) && !process->python_module))
		return r;

	schedule_sync(process, now, LAST_SYNC_INTERVAL / 16);
	tracker->census_wanted = true;
	return welcome(tracker, TAKE_PTR(process)) ?: true;
}

int tracker_process_of(struct tracker *tracker, const struct record *record, struct process **ret)
{
	struct process *process = map_get(&tracker->by_image, record->image);
	int r = 0;

	if (!process && image_in_kernel(tracker, (pid_t)record->pid) == record->image) {
		r = tracker_adopt(tracker, (pid_t)record->pid);
		process = map_get(&tracker->by_image, record->image);
	}
	if (r >= 0 && !process)
		r = IN_TURN(process_new((pid_t)record->pid, record->image, 0, "unknown", &process),
			    add(tracker, process), retire(tracker, process));
	if (r < 0)
		return r;

	*ret = process;
	return 0;
}

static int on_fork(struct tracker *tracker, const struct process_record *record)
{
	const struct process *parent = map_get(&tracker->by_image, record->parent_image);
	_cleanup_(process_freep) struct process *process = NULL;
	const struct record *header = &record->header;
	int r;

	if (!parent)
		return is_host_wide(tracker->options) ? 0 : tracker_adopt(tracker, (pid_t)header->pid);

	r = IN_TURN(process_new((pid_t)header->pid, header->image, header->time, parent->name, &process),
		    process_inherit(process, parent));
	if (r < 0)
		return r;

	tracker->seen += !process->ignored;
	return add(tracker, TAKE_PTR(process));
}

static bool runs_python(struct tracker *tracker, const struct exec *exec)
{
	return exec->count && module_table_is_python(&tracker->modules, &exec->mappings[0]);
}

static int on_exec(struct tracker *tracker, const struct process_record *record, const struct exec *exec)
{
	_cleanup_(process_freep) struct process *process = NULL;
	const struct record *header = &record->header;
	struct process *before = map_get(&tracker->by_pid, header->pid);
	int r = before && before->since <= header->time ? retire(tracker, before) : 0;

	/* A program that links to libpython is adopted when its loader maps that. */
	if (r < 0 || (is_host_wide(tracker->options) && !(exec && runs_python(tracker, exec))))
		return r;

	tracker->census_wanted |= is_host_wide(tracker->options) &&
				  clock_now(CLOCK_MONOTONIC) > header->time + PROMPT_SELECTION;
	r = process_new((pid_t)header->pid, header->image, header->time, record->name, &process);
	for (size_t i = 0; r == 0 && exec && i < exec->count; i++)
		r = process_map(process, &tracker->modules, &exec->mappings[i]);
	if (r == 0 && !process->executable)
		r = sync_space(tracker, process);
	return r ?: welcome(tracker, TAKE_PTR(process));
}

int tracker_on_record(struct tracker *tracker, const struct process_record *record)
{
	struct process *known = map_get(&tracker->by_image, record->header.image);
	_cleanup_(exec_freep) struct exec *exec = exec_table_end(&tracker->execs, (pid_t)record->header.pid);

	if (record->header.type == RECORD_EXIT)
		return retire(tracker, known);
	tracker->last_activity = record->header.time;
	if (known)
		return 0;
	return record->header.type == RECORD_FORK ? on_fork(tracker, record) : on_exec(tracker, record, exec);
}

static int on_mapping(struct tracker *tracker, struct process *process, const struct side_band_event *event)
{
	const struct module *python = process->python_module;
	int r = process_map(process, &tracker->modules, &event->mapping);

	if (r == 0 && process->python_module != python) {
		r = admit(tracker, process);
		publish(tracker, process);
	}
	schedule_sync(process, event->time, FIRST_SYNC_INTERVAL);
	return r ?: mark_changed(tracker, process);
}

int tracker_on_side_band(struct tracker *tracker, const struct side_band_event *event)
{
	struct process *process = map_get(&tracker->by_pid, event->pid);
	int r;

	if (!process && !is_host_wide(tracker->options))
		return 0;
	tracker->last_activity = event->time;
	if (!event->path)
		return exec_table_begin(&tracker->execs, event->pid, event->time);
	r = exec_table_add_mapping(&tracker->execs, event->pid, &event->mapping);
	if (r != 0)
		return r;

	/* What /proc showed at adoption takes in everything before it. */
	if (process)
		return event->time < process->since ? 0 : on_mapping(tracker, process, event);
	return module_table_is_python(&tracker->modules, &event->mapping) ?
		       tracker_adopt(tracker, event->pid) :
		       0;
}

int tracker_want(struct tracker *tracker, struct process *process, struct mapping *mapping)
{
	module_heat(mapping->module);
	mapping->wanted = ++process->space.last_wanted;
	return mapping->published ? 0 : mark_changed(tracker, process);
}

int tracker_doubt(struct tracker *tracker, struct process *process)
{
	process->next_sync = 0;
	return image_in_kernel(tracker, process->pid) == process->image ? 0 : retire(tracker, process);
}

int tracker_readmit(struct tracker *tracker)
{
	struct process *process;

	tracker->census_wanted = true;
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
	int r = sync_space(tracker, process);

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
		if (process->next_sync <= now) {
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
	exec_table_expire(&tracker->execs, now);
	object_cache_trim(tracker->modules.files);
	return refresh_some(tracker, now);
}
