#include "process/discovery.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/procfs.h"
#include "process/proc_scan.h"

/* A scan opens the files of programs that turn out to be of no interest. */
#define PROCESSES_PER_TRIM 64

static int first_mapping(_unused_ void *context, _unused_ const struct mapped_file *mapped)
{
	return 1;
}

static int refuse(struct failure *failure, int error, pid_t pid, const char *cause, const char *remedy)
{
	failure_set(failure, error, "cannot profile process %d: %s", pid, cause);
	failure_advise(failure, "%s", remedy);
	return error;
}

static int check_process(pid_t pid, struct failure *failure)
{
	pid_t group = (pid_t)procfs_number(pid, "status", "Tgid");
	char remedy[64];
	pid_t tid;
	int r;

	if (group < 0)
		return refuse(failure, -ESRCH, pid, "no such process",
			      "Give the PID as `ps` shows it here: inside a container it has another.");
	if (group != pid) {
		snprintf(remedy, sizeof(remedy), "Use --pid %d, with --threads to tell them apart.", group);
		return refuse(failure, -EINVAL, pid, "it is a thread", remedy);
	}

	tid = proc_living_thread(pid);
	if (tid < 0)
		return refuse(failure, -ESRCH, pid, "it has exited, or is a kernel thread",
			      "Choose a running program.");

	r = proc_each_mapping(tid, first_mapping, NULL);
	if (r == -EACCES || r == -EPERM)
		return refuse(failure, r, pid, "permission denied",
			      "That needs CAP_SYS_PTRACE. Run as root.");
	return 0;
}

/* On cgroup2, a directory's file handle is the cgroup's id. */
static int cgroup_id(const char *mount, const char *name, uint64_t *ret)
{
	union {
		struct file_handle handle;
		char room[sizeof(struct file_handle) + sizeof(*ret)];
	} found = { .handle.handle_bytes = sizeof(*ret) };
	struct statfs filesystem;
	char path[PATH_MAX];
	int mount_id;

	snprintf(path, sizeof(path), "%s%s/", mount, name);
	if (statfs(path, &filesystem) < 0)
		return -errno;
	if (filesystem.f_type != CGROUP2_SUPER_MAGIC)
		return -EMEDIUMTYPE;
	if (name_to_handle_at(AT_FDCWD, path, &found.handle, &mount_id, AT_SYMLINK_FOLLOW) < 0)
		return -errno;

	memcpy(ret, found.room + sizeof(found.handle), sizeof(*ret));
	return 0;
}

static int check_cgroup(const char *name, uint64_t *ret, struct failure *failure)
{
	int r = cgroup_id("", name, ret);

	if (r == 0 || cgroup_id("/sys/fs/cgroup/", name, ret) == 0 ||
	    cgroup_id("/sys/fs/cgroup/unified/", name, ret) == 0)
		return 0;

	failure_set(failure, r, "cannot use the cgroup %s: %s", name,
		    r == -EMEDIUMTYPE ? "it is not in the cgroup v2 hierarchy" : strerror(-r));
	failure_advise(failure, "Give its directory, or what follows \"0::\" in /proc/PID/cgroup.");
	return r;
}

int discovery_check(const struct profiler_options *options, uint64_t *ret_cgroup, struct failure *failure)
{
	for (size_t i = 0; i < options->pid_count; i++) {
		int r = check_process(options->pids[i], failure);

		if (r < 0)
			return r;
	}

	*ret_cgroup = 0;
	return options->cgroup ? check_cgroup(options->cgroup, ret_cgroup, failure) : 0;
}

static int is_python(void *context, const struct mapped_file *mapped)
{
	return module_table_is_python(context, mapped);
}

static int adopt_pythons(struct tracker *tracker)
{
	_cleanup_(array_clear) pid_list pids = {};
	int r = proc_list_processes(&pids);

	for (size_t i = 0; i < pids.count && r >= 0; i++) {
		pid_t tid = map_get(&tracker->by_pid, pids.items[i]) ? 0 : proc_living_thread(pids.items[i]);

		if (tid > 0 && proc_each_mapping(tid, is_python, &tracker->modules) > 0)
			r = tracker_adopt(tracker, pids.items[i]);
		if (i % PROCESSES_PER_TRIM == PROCESSES_PER_TRIM - 1)
			object_cache_trim(tracker->modules.files);
	}
	return MIN(r, 0);
}

/*
 * Returns how many children of selected processes were new to the kernel. It follows their own children from
 * then on, so passes end when one finds none.
 */
static int adopt_children(struct tracker *tracker)
{
	_cleanup_(array_clear) pid_list pids = {};
	int r = proc_list_processes(&pids), found = 0;

	for (size_t i = 0; i < pids.count && r >= 0; i++) {
		struct process_entry entry;
		struct task_status status;
		pid_t pid = pids.items[i];

		if (bpf_map_lookup_elem(tracker->programs->processes, &pid, &entry) == 0 ||
		    proc_task_status(pid, pid, &status) < 0 || !map_get(&tracker->by_pid, status.parent))
			continue;
		r = tracker_adopt(tracker, pid);
		found += r > 0;
	}
	return r < 0 ? r : found;
}

int discovery_scan(struct tracker *tracker)
{
	const struct profiler_options *options = tracker->options;
	bool with_children = is_host_wide(options) || (!options->no_children && !options->from_exec);
	int r = is_host_wide(options) ? adopt_pythons(tracker) : 0;

	for (size_t i = 0; i < options->pid_count && r >= 0; i++)
		r = tracker_adopt(tracker, options->pids[i]);
	/* Even host-wide: a Python may have forked after the list was made, and before it was adopted. */
	while (r >= 0 && with_children && (r = adopt_children(tracker)) > 0)
		continue;
	return MIN(r, 0);
}

/* The kernel's table stays true even when its reports are lost. */
static int adopt_followed(struct tracker *tracker)
{
	pid_t pid = 0;
	int r = 0;

	for (size_t i = 0; i < MAX_SELECTED_PROCESSES && r >= 0; i++) {
		if (bpf_map_get_next_key(tracker->programs->processes, i ? &pid : NULL, &pid) < 0)
			break;
		if (!map_get(&tracker->by_pid, pid))
			r = tracker_adopt(tracker, pid);
	}
	return MIN(r, 0);
}

int discovery_rescan(struct tracker *tracker)
{
	struct process *process;

	MAP_FOREACH(process, &tracker->by_pid) {
		int r = tracker_doubt(tracker, process);

		if (r < 0)
			return r;
	}
	return is_host_wide(tracker->options) ? adopt_pythons(tracker) : adopt_followed(tracker);
}
