/* What the profiler makes of one process. Each check runs only if those before it leave hope of Python
 * frames. */
#include <dirent.h>
#include <string.h>

#include "base/procfs.h"
#include "daemon/doctor/files.h"

#define STATUS_SIZE 65536

DEFINE_CLEANUP(DIR *, closedir)

/* The main thread may have exited before the others, and /proc then shows nothing under its id. 0 if none. */
static pid_t find_living_thread(pid_t pid)
{
	_cleanup_(closedirp) DIR *tasks = NULL;
	const struct dirent *entry;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	tasks = opendir(path);
	while (tasks && (entry = readdir(tasks))) {
		_cleanup_(buffer_clear) struct buffer status = {};
		pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (tid && procfs_read(tid, "status", STATUS_SIZE, &status) == 0 &&
		    procfs_field(buffer_text(&status), "VmSize"))
			return tid;
	}
	return 0;
}

/* Returns a thread through which to read the process, or 0. */
static pid_t examine_life(struct report *report, pid_t pid)
{
	_cleanup_(buffer_clear) struct buffer status = {};
	const char *name, *state, *group;
	pid_t tid;

	procfs_read(pid, "status", STATUS_SIZE, &status);
	name = procfs_field(buffer_text(&status), "Name");
	state = procfs_field(buffer_text(&status), "State");
	group = procfs_field(buffer_text(&status), "Tgid");
	if (!name || !state || !group) {
		report_heading(report, "Process %d", pid);
		report_finding(report, VERDICT_FAIL, "process",
			       "there is none with this id in this PID namespace");
		return 0;
	}

	report_heading(report, "Process %d: %.*s", pid, (int)strcspn(name, "\n"), name);
	if (strtol(group, NULL, 10) != pid) {
		report_finding(report, VERDICT_FAIL, "process", "this is a thread; its process is %ld",
			       strtol(group, NULL, 10));
		return 0;
	}

	tid = find_living_thread(pid);
	if (!tid)
		report_finding(report, VERDICT_FAIL, "process",
			       *state == 'Z' ? "it has exited, and waits for its parent"
					     : "it is a kernel thread");
	return tid;
}

static void describe_build(struct report *report, const struct interpreter *interpreter)
{
	const struct python_layout *layout = &interpreter->layout;
	const struct python_globals *globals = &interpreter->globals;

	report_finding(report, VERDICT_OK, "build", "%s, %s, %u-bit",
		       interpreter->debug ? "debug" : "release",
		       interpreter->free_threaded ? "free-threaded" : "with a GIL", layout->pointer_size * 8);
	report_finding(report, VERDICT_OK, "layout", "%s", interpreter->origin);

	if (!interpreter->free_threaded && !globals->gil && !globals->current_thread &&
	    layout->interpreter_gil == PYTHON_ABSENT) {
		report_finding(report, VERDICT_NOTE, "GIL", "no layout vouches for its place in this build");
		report_detail(report,
			      "--gil, [gil wait] and [gc] need one: make it with offsets/generate.py.");
	}
}

/* Whether the process has an interpreter whose frames can be walked. */
static bool examine_interpreter(struct report *report, const struct layout_set *layouts,
				struct loaded_files *files)
{
	bool all_read = true;

	ARRAY_FOREACH(loaded, &files->list) {
		struct interpreter interpreter;

		all_read &= loaded->file != NULL;
		if (!loaded->file || interpreter_identify(layouts, loaded->file, &interpreter) <= 0)
			continue;

		if (!interpreter.supported) {
			report_finding(report, VERDICT_FAIL, "interpreter", "%s", interpreter.problem);
			report_detail(report, "It is in %s. The process gets native stacks.", loaded->path);
			return false;
		}
		report_finding(report, VERDICT_OK, "interpreter", "CPython %s, in %s", interpreter.version,
			       loaded->path);
		describe_build(report, &interpreter);
		return true;
	}

	report_finding(report, VERDICT_FAIL, "interpreter", "no file that it has mapped%s holds CPython",
		       all_read ? "" : ", of those that can be opened,");
	report_detail(report, "If it loads Python later or starts it as a child, --pid will follow.");
	return false;
}

struct census {
	size_t threads, in_python;
	const char *marker; /* the first that took the place of a Python frame */
};

static struct census count_threads(const struct profile *profile)
{
	struct census census = { .threads = profile_sample_count(profile) };
	struct sample_room room;

	for (size_t i = 0; i < census.threads; i++) {
		const struct sample *sample = profile_sample(profile, i, &room);
		bool in_python = false;

		for (size_t level = 0; level < sample->depth; level++) {
			const struct frame *frame = profile_frame(profile, sample->frames[level]);

			in_python |= frame->kind == FRAME_PYTHON;
			if (frame->kind == FRAME_MARKER && !census.marker &&
			    (strcmp(frame->name, "[python walk failed]") == 0 ||
			     strcmp(frame->name, "[unreadable]") == 0))
				census.marker = frame->name;
		}
		census.in_python += in_python;
	}
	return census;
}

/* The proof: a sample of every thread, as `pyperfd dump` takes it. */
static void examine_threads(struct report *report, const struct profiler_options *options, pid_t pid)
{
	struct profiler_options settings = *options;
	_cleanup_(profiler_freep) struct profiler *profiler = NULL;
	_cleanup_(profile_freep) struct profile *profile = NULL;
	struct failure failure;
	struct census census;

	settings.pids = &pid;
	settings.pid_count = 1;
	settings.no_children = true;
	settings.mode = PROFILE_WALL;
	settings.threads = true;
	settings.notice = NULL;
	if (profiler_new(&settings, &profiler, &failure) < 0 ||
	    profiler_snapshot(profiler, &profile, &failure) < 0) {
		report_failure(report, "threads", &failure);
		return;
	}

	census = count_threads(profile);
	report_finding(report, census.in_python ? VERDICT_OK : VERDICT_FAIL, "threads",
		       "%zu of %zu have Python frames now", census.in_python, census.threads);
	if (census.marker)
		report_detail(report,
			      "A stack shows %s: the interpreter's memory is swapped out, damaged, or not as "
			      "the layout says.",
			      census.marker);
	else if (!census.in_python)
		report_detail(report,
			      "The interpreter has not started, has finished, or is not being called.");
}

void examine_process(struct report *report, const struct layout_set *layouts,
		     const struct profiler_options *options, pid_t pid)
{
	_cleanup_(loaded_files_clear) struct loaded_files files = {};
	pid_t tid = examine_life(report, pid);
	int r;

	if (!tid)
		return;

	r = loaded_files_read(&files, tid);
	if (r < 0) {
		report_finding(report, VERDICT_FAIL, "process", "cannot read its mappings: %s", strerror(-r));
		if (r == -EACCES || r == -EPERM)
			report_detail(report, "Run as root, or with CAP_SYS_PTRACE.");
		return;
	}

	if (examine_interpreter(report, layouts, &files) && report->can_sample)
		examine_threads(report, options, pid);
	examine_libc(report, &files);
	examine_files(report, &files, tid, options->debuginfod);
}
