#include "profiler/launch.h"

#include <string.h>

#include "base/process_memory.h"
#include "process/proc_scan.h"
#include "process/process.h"
#include "python/launch_record.h"

#define MAX_ENVIRONMENT ((size_t)1 << 20)
#define MAX_TITLE 8192

/* A title is one string, with nothing but NULs behind it. So is the line of a program without arguments. */
static bool may_be_title(const struct buffer *line)
{
	for (size_t i = strlen(buffer_text(line)); i < line->size; i++)
		if (line->data[i])
			return false;
	return true;
}

static bool open_python(const struct process *process, struct process_memory *memory)
{
	pid_t tid =
		process->python_module && process->python.supported ? proc_living_thread(process->pid) : 0;

	if (tid > 0)
		process_memory_open(memory, tid);
	return tid > 0;
}

int launch_command_line(const struct candidate *candidate, size_t limit, struct buffer *out)
{
	_cleanup_(process_memory_close) struct process_memory memory = {};
	_cleanup_(buffer_clear) struct buffer shown = {};
	const struct process *process = candidate->process;
	int r = procfs_read(candidate->pid, "cmdline", limit, &shown);

	if (r < 0)
		return r;
	if (may_be_title(&shown) && open_python(process, &memory) &&
	    python_command_line(&memory.reader, &process->python, process->python_bias, limit, out) == 0)
		return 0;

	buffer_append(out, buffer_text(&shown), shown.size);
	return buffer_status(out);
}

static bool find_variable(const struct buffer *environment, const char *name, size_t limit,
			  struct buffer *out)
{
	const char *next = buffer_text(environment), *end = next + environment->size;
	size_t length = strlen(name);

	for (; next < end; next += strlen(next) + 1) {
		if (strncmp(next, name, length) == 0 && next[length] == '=') {
			buffer_append(out, next + length + 1, strnlen(next + length + 1, limit));
			return true;
		}
	}
	return false;
}

void launch_variable(const struct candidate *candidate, const char *name, size_t limit, struct buffer *out)
{
	_cleanup_(process_memory_close) struct process_memory memory = {};
	_cleanup_(buffer_clear) struct buffer environment = {}, shown = {};
	const struct process *process = candidate->process;

	if (procfs_read(candidate->pid, "environ", MAX_ENVIRONMENT, &environment) >= 0 &&
	    find_variable(&environment, name, limit, out))
		return;

	/* os.environ also has what the program added, which a daemon that was there first would not have seen. */
	if (procfs_read(candidate->pid, "cmdline", MAX_TITLE, &shown) >= 0 && may_be_title(&shown) &&
	    open_python(process, &memory))
		python_variable(&memory.reader, &process->python, process->python_bias, name, limit, out);
}
