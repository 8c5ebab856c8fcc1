#include "daemon/output.h"

#include <ctype.h>
#include <fnmatch.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/intern.h"
#include "base/text.h"
#include "profile/merge.h"

#define NEW_FILE_MODE 0666
#define NEW_DIRECTORY_MODE 0777
#define MAX_NAME_SIZE 64

/* A regular file is replaced at once. A FIFO or a device, such as /dev/null, is simply written. */
struct destination {
	struct file_draft draft;
	FILE *special;
	FILE *stream; /* one of those, or stdout */
};

static void destination_clear(struct destination *destination)
{
	file_draft_clear(&destination->draft);
	fclosep(&destination->special);
}

static bool is_standard_output(const char *path)
{
	return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

/* Such a path may lead to a regular file, but that is somebody's log and not ours to replace. */
static bool is_descriptor(const char *path)
{
	return strcmp(path, "/dev/stderr") == 0 || fnmatch("/dev/fd/*", path, 0) == 0 ||
	       fnmatch("/proc/*/fd/*", path, FNM_PATHNAME) == 0;
}

/* A session blocks the signals that end it, but a new one must end the wait for a FIFO's reader. */
static FILE *open_special(const char *path)
{
	sigset_t ending, before;
	FILE *stream;

	sigemptyset(&ending);
	sigaddset(&ending, SIGINT);
	sigaddset(&ending, SIGTERM);
	while (sigtimedwait(&ending, NULL, &(struct timespec){}) > 0)
		continue;

	pthread_sigmask(SIG_UNBLOCK, &ending, &before);
	stream = fopen(path, "ae");
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return stream;
}

/* Opening a FIFO would wait for its reader, so a `trial` leaves special files shut. */
static int destination_open(struct destination *destination, const char *path, bool trial)
{
	_cleanup_free_ char *real_path = NULL;
	mode_t mode = NEW_FILE_MODE;
	struct stat status;
	int r;

	if (is_standard_output(path)) {
		destination->stream = stdout;
		return 0;
	}

	/* This also applies fs.protected_symlinks, which realpath() would not. */
	if (stat(path, &status) == 0) {
		if (S_ISDIR(status.st_mode))
			return -EISDIR;
		if (faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) < 0)
			return -errno;
		if (!S_ISREG(status.st_mode) || is_descriptor(path)) {
			destination->stream = destination->special = trial ? NULL : open_special(path);
			return trial || destination->special ? 0 : -errno;
		}

		/* A link stays a link, and a private file stays private. */
		real_path = realpath(path, NULL);
		if (!real_path)
			return -errno;
		path = real_path;
		mode = status.st_mode & NEW_FILE_MODE;
	} else if (errno != ENOENT) {
		return -errno;
	} else if (lstat(path, &status) == 0) {
		return -ENOENT; /* a link to nothing */
	}

	r = file_draft_open(&destination->draft, AT_FDCWD, path, mode);
	destination->stream = destination->draft.stream;
	return r;
}

static int destination_commit(struct destination *destination)
{
	return destination->draft.stream ? file_draft_commit(&destination->draft) :
					   file_flush(destination->stream);
}

/* Passes success through. Never -EINVAL, which output_check() keeps for wrong usage. */
static int explain(int error, const char *path, struct failure *failure)
{
	if (error >= 0)
		return 0;

	failure_set(failure, error, "cannot write %s: %m",
		    is_standard_output(path) ? "to standard output" : path);
	if (error == -ENOENT || error == -ENOTDIR)
		failure_advise(failure, "Create its directory first, or give another path.");
	else if (error == -ENOSPC || error == -EDQUOT)
		failure_advise(failure, "Free some space, or give a path on another file system.");
	else if (error != -EPIPE)
		failure_advise(failure, "Give a path in a directory that you may write to.");
	return error == -EINVAL ? -EIO : error;
}

static int try_file(const char *path)
{
	_cleanup_(destination_clear) struct destination destination = {};
	int r = destination_open(&destination, path, true);

	/* A disk that is full still makes empty files. */
	if (r == 0 && destination.draft.stream && write(fileno(destination.draft.stream), "", 1) < 0)
		return -errno;
	return r;
}

int output_check_file(const char *path, struct failure *failure)
{
	return explain(try_file(path), path, failure);
}

/* Whether or not the file is there yet. */
static char *resolve(const char *path)
{
	const char *name = text_base_name(path);
	_cleanup_free_ char *parent = NULL, *real_parent = NULL;
	char *resolved = is_standard_output(path) ? strdup("-") : realpath(path, NULL);

	if (resolved)
		return resolved;

	parent = name == path ? strdup(".") : strndup(path, name - path);
	real_parent = parent ? realpath(parent, NULL) : NULL;
	return real_parent && asprintf(&resolved, "%s/%s", real_parent, name) >= 0 ? resolved : NULL;
}

bool output_same_file(const char *first, const char *second)
{
	_cleanup_free_ char *a = resolve(first), *b = resolve(second);

	return a && b && strcmp(a, b) == 0 && strcmp(a, "/dev/null") != 0;
}

int output_write_text(const char *path, const char *text, struct failure *failure)
{
	_cleanup_(destination_clear) struct destination destination = {};
	int r = destination_open(&destination, path, false);

	if (r == 0)
		r = fputs(text, destination.stream) < 0 ? -errno : destination_commit(&destination);
	return explain(r, path, failure);
}

static bool is_directory(const char *path)
{
	struct stat status;

	return !is_standard_output(path) &&
	       (text_ends_with(path, "/") || (stat(path, &status) == 0 && S_ISDIR(status.st_mode)));
}

static const struct format *chosen_format(const struct options *options)
{
	const struct format *format = options->format;

	if (!format && options->output)
		format = format_by_path(options->output);
	return format ? format : &formats[0];
}

/* A directory that is not there yet is made only when there is something to put in it. */
static int try_directory(const char *path)
{
	_cleanup_(buffer_clear) struct buffer file = {};

	if (mkdir(path, NEW_DIRECTORY_MODE) == 0)
		return rmdir(path) < 0 ? -errno : 0;
	if (errno != EEXIST)
		return -errno;

	buffer_printf(&file, "%s/" FILE_DRAFT_PREFIX, path);
	return file.failed ? -ENOMEM : try_file(file.data);
}

int output_check(const struct options *options, struct failure *failure)
{
	const char *path = options->output;

	if (!path)
		return explain(try_directory("."), "to the current directory", failure);
	if (is_directory(path))
		return explain(try_directory(path), path, failure);

	if (!options->format && text_ends_with(path, ".svg")) {
		failure_set(failure, -EINVAL, "pyperfd writes no SVG");
		failure_advise(failure, "Its flame graph is a web page: -o profile.html");
		return -EINVAL;
	}
	if (is_standard_output(path) && options->program) {
		failure_set(failure, -EINVAL,
			    "-o - does not go with -- COMMAND: both would write to standard output");
		failure_advise(failure, "Give a file, as in -o profile.folded.");
		return -EINVAL;
	}
	if (is_standard_output(path) && chosen_format(options)->binary && isatty(STDOUT_FILENO)) {
		failure_set(failure, -EINVAL, "%s is binary, and standard output is a terminal",
			    chosen_format(options)->name);
		failure_advise(failure, "Redirect it, or add -f folded.");
		return -EINVAL;
	}
	return output_check_file(path, failure);
}

/* "pyperfd-NAME-TIME.pb.gz". A process chooses its own name, so only its harmless characters are used. */
static void append_file_name(struct buffer *out, const char *name, pid_t pid, const struct profile *profile,
			     const struct format *format)
{
	time_t seconds = (time_t)(profile_info(profile)->start / NS_PER_SECOND);
	char time[32] = "";
	struct tm local;

	buffer_puts(out, "pyperfd-");
	for (size_t i = 0; i < strnlen(name, MAX_NAME_SIZE); i++)
		buffer_append(out, isalnum((unsigned char)name[i]) || strchr(".-", name[i]) ? &name[i] : "_",
			      1);
	if (pid)
		buffer_printf(out, "-%d", pid);
	if (localtime_r(&seconds, &local))
		strftime(time, sizeof(time), "%Y%m%d-%H%M%S", &local);
	buffer_printf(out, "-%s%s", time, format->endings[0]);
}

static const char *target_name(const struct options *options, const struct profile *profile)
{
	if (options->program)
		return text_base_name(options->program[0]);
	if (options->profiler.cgroup)
		return "cgroup";
	if (!options->pids.count)
		return "all";

	for (uint32_t id = profile_process_count(profile); id-- > 0;)
		if (profile_process(profile, id)->pid == options->pids.items[0])
			return profile_process(profile, id)->name;
	return "process";
}

static int write_file(const char *path, const struct format *format, const struct profile *profile)
{
	_cleanup_(destination_clear) struct destination destination = {};
	int r = destination_open(&destination, path, false);

	if (r == 0)
		r = format->write(profile, destination.stream);
	return r < 0 ? r : destination_commit(&destination);
}

/* Processes whose file names would be equal share that file. */
struct sorting {
	struct intern paths;
	ARRAY(uint32_t) path_of_process;
	uint32_t wanted;
};

static void sorting_clear(struct sorting *sorting)
{
	intern_clear(&sorting->paths);
	array_clear(&sorting->path_of_process);
}

static bool is_wanted(void *context, uint32_t id, _unused_ struct profile_process *process)
{
	const struct sorting *sorting = context;

	return sorting->path_of_process.items[id] == sorting->wanted;
}

static int sort_processes(struct sorting *sorting, const struct options *options,
			  const struct profile *profile)
{
	for (uint32_t id = 0; id < profile_process_count(profile); id++) {
		const struct profile_process *process = profile_process(profile, id);
		_cleanup_(buffer_clear) struct buffer path = {};
		uint32_t index;

		buffer_printf(&path, "%s%s", options->output,
			      text_ends_with(options->output, "/") ? "" : "/");
		append_file_name(&path, process->name, process->pid, profile, chosen_format(options));
		if (path.failed || intern_add_text(&sorting->paths, path.data, &index) < 0 ||
		    array_push(&sorting->path_of_process, index) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int write_directory(const struct options *options, const struct profile *profile, struct buffer *where)
{
	_cleanup_(sorting_clear) struct sorting sorting = {};
	const struct profile_filter filter = { .pick = is_wanted, .context = &sorting };
	int r = sort_processes(&sorting, options, profile);
	size_t count = 0;

	if (mkdir(options->output, NEW_DIRECTORY_MODE) < 0 && errno != EEXIST)
		return -errno;

	for (; sorting.wanted < intern_count(&sorting.paths) && r == 0; sorting.wanted++) {
		_cleanup_(profile_freep) struct profile *part = NULL;

		r = profile_copy(profile, &filter, &part);
		if (r < 0 || !profile_total(part))
			continue;

		r = write_file(intern_key(&sorting.paths, sorting.wanted), chosen_format(options), part);
		count++;
	}
	buffer_printf(where, "%zu file%s in %s", count, count == 1 ? "" : "s", options->output);
	return r;
}

int output_write(const struct options *options, const struct profile *profile, struct buffer *where,
		 struct failure *failure)
{
	_cleanup_(buffer_clear) struct buffer made_up = {};
	const char *path = options->output;

	if (path && is_directory(path))
		return explain(write_directory(options, profile, where), path, failure);

	if (!path) {
		append_file_name(&made_up, target_name(options, profile), 0, profile, chosen_format(options));
		path = buffer_text(&made_up);
	}
	buffer_puts(where, is_standard_output(path) ? "the profile to standard output" : path);
	return explain(write_file(path, chosen_format(options), profile), path, failure);
}
