#include "process/process.h"

#include <limits.h>
#include <string.h>

#include "base/text.h"
#include "process/load_address.h"
#include "process/proc_scan.h"
#include "process/target.h"

int process_new(pid_t pid, uint64_t image, uint64_t since, const char *name, struct process **ret)
{
	struct process *process = malloc(sizeof(*process));

	if (!process)
		return -ENOMEM;

	*process = (struct process){ .pid = pid, .image = image, .since = since, .next_sync = UINT64_MAX };
	memcpy(process->name, name, strnlen(name, sizeof(process->name) - 1));
	*ret = process;
	return 0;
}

void process_free(struct process *process)
{
	if (!process)
		return;

	module_unref(process->executable);
	module_unref(process->python_module);
	space_clear(&process->space);
	label_list_clear(&process->labels);
	free(process);
}

static void hold(struct module **slot, struct module *module)
{
	if (module)
		module_ref(module);
	module_unref(*slot);
	*slot = module;
}

int process_inherit(struct process *process, const struct process *parent)
{
	hold(&process->executable, parent->executable);
	hold(&process->python_module, parent->python_module);
	process->python = parent->python;
	process->python_bias = parent->python_bias;
	process->target = parent->target;
	process->ignored = parent->ignored;
	process->has_tasks = parent->has_tasks;
	process->stale_until = parent->stale_until;

	return label_list_copy(&process->labels, parent->labels.view) ?:
		       space_copy(&process->space, &parent->space);
}

/* An extension may pull in a libpython that never runs, since the program's own symbols come first. */
static int rank_python(const struct process *process, const struct module *module)
{
	return (module == process->executable) + 2 * module_interpreter(module)->supported;
}

static bool is_followed(const struct process *process, const struct mapping *mapping)
{
	return mapping->module == process->python_module && mapping_bias(mapping) == process->python_bias;
}

static int compare_pythons(const struct process *process, const struct mapping *mapping,
			   const struct mapping *other)
{
	return IN_TURN(COMPARE(rank_python(process, mapping->module), rank_python(process, other->module)),
		       load_address_compare(mapping, other),
		       COMPARE(is_followed(process, mapping), is_followed(process, other)));
}

/* gevent loads its loop, libev's or libuv's, as it is imported. */
static bool is_gevent(const struct module *module)
{
	return strstr(module->path, "/gevent/lib");
}

static bool is_greenlet(const struct module *module)
{
	return strstr(module->path, "/_greenlet.");
}

/* It runs one interpreter in its life. Any other program may embed several, one after the other. */
static bool is_python_command(const struct module *program)
{
	const char *version = basename(program->path);

	if (!text_starts_with(version, "python"))
		return false;
	version += strlen("python");
	return !version[strspn(version, "0123456789.td")];
}

static void describe_target(struct process *process)
{
	const struct mapping *program = load_address_find(&process->space, process->executable),
			     *python = NULL;

	ARRAY_FOREACH(mapping, &process->space.mappings)
		if (module_interpreter(mapping->module) &&
		    (!python || compare_pythons(process, mapping, python) > 0))
			python = mapping;

	target_describe_machine(&process->target, &process->space);
	hold(&process->python_module, python ? python->module : NULL);
	if (!python)
		return;

	process->python = *module_interpreter(python->module);
	process->python_bias = mapping_bias(python);
	if (!process->python.supported)
		return;

	if (program && program->module != python->module && program->module->facts)
		interpreter_adopt_copies(&process->python, process->python_bias,
					 &program->module->facts->copies, mapping_bias(program));
	target_describe_python(&process->target, &process->python, process->python_bias);
	if (!process->executable || !is_python_command(process->executable))
		target_allow_for_restarts(&process->target);
	ARRAY_FOREACH(mapping, &process->space.mappings) {
		process->target.has_greenlets |= is_greenlet(mapping->module);
		process->target.has_gevent |= is_gevent(mapping->module);
	}
}

int process_map(struct process *process, struct module_finder *finder, const struct mapped_file *mapped,
		uint64_t since)
{
	struct module *module;
	uint64_t code;
	int r = IN_TURN(module_finder_get(finder, mapped, process->image, since, &module, &code),
			space_add_mapping(&process->space, mapped, module, code));

	if (r < 0)
		return r;
	if (r > 0)
		process->stale_until = UINT64_MAX;

	if (!process->executable)
		hold(&process->executable, module);
	/* Whether a second Python has replaced the first, only /proc can tell. */
	if (module_interpreter(module) && process->python_module)
		process->next_sync = 0;
	if (module_interpreter(module) || is_greenlet(module) || is_gevent(module) ||
	    process->space.mappings.count <= 3)
		describe_target(process);
	return 0;
}

struct space_reader {
	const struct process *process;
	struct module_finder *finder;
	uint64_t since;
	bool waiting; /* for the answer about some mapping */
	struct space space;
	struct module *executable;
	char executable_path[PATH_MAX];
};

/* The module that the process is known to have there, if it is of the same file; else NULL. */
static struct module *known_module(const struct process *process, const struct mapped_file *mapped)
{
	const struct mapping *old = space_find(&process->space, mapped->start);

	return old && old->module->mapping_key == module_mapping_key(mapped) ? old->module : NULL;
}

static int on_mapping(void *context, const struct mapped_file *mapped)
{
	struct space_reader *reader = context;
	struct module *module = known_module(reader->process, mapped);
	uint64_t code;
	int r = 0;

	if (!module || !module_locate(module, mapped, &code))
		r = module_finder_get(reader->finder, mapped, reader->process->image, reader->since, &module,
				      &code);
	/* Going on asks all the other questions too. */
	reader->waiting |= r == -EINPROGRESS;
	if (r < 0)
		return r == -EINPROGRESS ? 0 : r;

	if (!reader->executable && strcmp(mapped->path, reader->executable_path) == 0)
		reader->executable = module;
	return space_add_mapping(&reader->space, mapped, module, code) < 0 ? -ENOMEM : 0;
}

int process_read_space(const struct process *process, struct module_finder *finder, pid_t tid, uint64_t since,
		       struct space *ret, struct module **ret_executable)
{
	struct space_reader reader = { process, finder, since, .waiting = false };
	int r;

	proc_executable(tid, reader.executable_path, sizeof(reader.executable_path));
	r = proc_each_mapping(tid, on_mapping, &reader);
	if (r == 0 && reader.waiting)
		r = -EINPROGRESS;
	if (r < 0 || !reader.space.mappings.count) {
		space_clear(&reader.space);
		return r < 0 ? r : -ESRCH;
	}

	*ret_executable = reader.executable ?: reader.space.mappings.items[0].module;
	load_address_find_data(&reader.space, *ret_executable, tid);
	*ret = reader.space;
	return 0;
}

void process_set_space(struct process *process, struct space *space, struct module *executable)
{
	ARRAY_FOREACH(mapping, &space->mappings) {
		const struct mapping *old = space_find(&process->space, mapping->start);

		mapping->wanted = old ? old->wanted : 0;
	}
	space->last_wanted = process->space.last_wanted;

	space_clear(&process->space);
	process->space = TAKE(*space, (struct space){});
	hold(&process->executable, executable);
	describe_target(process);
}

int process_set_labels(struct process *process, struct labels labels)
{
	process->batch_number = 0;
	return label_list_copy(&process->labels, labels);
}

void process_configure(struct process *process, struct process_config *ret)
{
	*ret = (struct process_config){ .ignored = process->ignored,
					.has_tasks = process->has_tasks,
					.target = process->target };
	space_publish(&process->space, ret);
}
