#include "process/process.h"

#include <limits.h>
#include <string.h>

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
	module_unref(TAKE(*slot, module ? module_ref(module) : NULL));
}

int process_inherit(struct process *process, const struct process *parent)
{
	hold(&process->executable, parent->executable);
	hold(&process->python_module, parent->python_module);
	process->python = parent->python;
	process->python_bias = parent->python_bias;
	process->target = parent->target;
	process->ignored = parent->ignored;
	process->misled_until = parent->misled_until;

	return label_list_copy(&process->labels, parent->labels.view) ?:
		       space_copy(&process->space, &parent->space);
}

/* An extension may pull in a libpython that never runs, since the program's own symbols come first. */
static int rank_python(const struct process *process, const struct module *module)
{
	if (!module->interpreter)
		return 0;
	return 1 + (module == process->python_module) + 2 * (module == process->executable) +
	       4 * module->interpreter->supported;
}

static void describe_target(struct process *process)
{
	const struct mapping *program = space_find_module(&process->space, process->executable),
			     *python = NULL;

	ARRAY_FOREACH(mapping, &process->space.mappings)
		if (rank_python(process, mapping->module) >
		    (python ? rank_python(process, python->module) : 0))
			python = mapping;

	target_describe_machine(&process->target, &process->space);
	hold(&process->python_module, python ? python->module : NULL);
	if (!python)
		return;

	process->python = *python->module->interpreter;
	process->python_bias = mapping_bias(python);
	if (!process->python.supported)
		return;

	if (program && program->module != python->module && program->module->file) {
		const struct python_copies copies = interpreter_find_copies(program->module->file);

		interpreter_adopt_copies(&process->python, process->python_bias, &copies,
					 mapping_bias(program));
	}
	target_describe_python(&process->target, &process->python, process->python_bias);
}

/* `ret_module` is borrowed from the space. Returns as space_insert() does. */
static int add_mapping(struct space *space, struct module_table *modules, uint64_t image,
		       const struct mapped_file *mapped, struct module **ret_module)
{
	struct mapping mapping = { .start = mapped->start };
	int r = module_table_get(modules, mapped, image, &mapping.module, &mapping.code);

	if (r < 0)
		return r;

	mapping.end = mapped->start +
		      MIN(mapped->end - mapped->start, (uint64_t)UINT32_MAX - (uint32_t)mapping.code);
	r = space_insert(space, &mapping);
	module_unref(mapping.module);
	*ret_module = mapping.module;
	/* Code beyond the limit ends a stack in a marker. */
	return r == -ENOSPC ? 0 : r;
}

int process_map(struct process *process, struct module_table *modules, const struct mapped_file *mapped)
{
	struct module *module;
	int r = add_mapping(&process->space, modules, process->image, mapped, &module);

	if (r < 0)
		return r;
	if (r > 0)
		process->misled_until = UINT64_MAX;

	if (!process->executable)
		hold(&process->executable, module);
	/* Whether a second Python has replaced the first, only /proc can tell. */
	if (module->interpreter && process->python_module)
		process->next_sync = 0;
	if (module->interpreter || process->space.mappings.count <= 3)
		describe_target(process);
	return 0;
}

struct space_reader {
	struct module_table *modules;
	uint64_t image;
	struct space space;
	struct module *executable;
	char executable_path[PATH_MAX];
};

static int on_mapping(void *context, const struct mapped_file *mapped)
{
	struct space_reader *reader = context;
	struct module *module;
	int r = add_mapping(&reader->space, reader->modules, reader->image, mapped, &module);

	if (r < 0)
		return r;
	if (!reader->executable && strcmp(mapped->path, reader->executable_path) == 0)
		reader->executable = module;
	return 0;
}

int process_read_space(const struct process *process, struct module_table *modules, pid_t tid,
		       struct space *ret, struct module **ret_executable)
{
	struct space_reader reader = { .modules = modules, .image = process->image };
	int r;

	proc_executable(tid, reader.executable_path, sizeof(reader.executable_path));
	r = proc_each_mapping(tid, on_mapping, &reader);
	if (r < 0 || !reader.space.mappings.count) {
		space_clear(&reader.space);
		return r < 0 ? r : -ESRCH;
	}

	*ret = reader.space;
	*ret_executable = reader.executable ?: reader.space.mappings.items[0].module;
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
	process->profile_number = 0;
	return label_list_copy(&process->labels, labels);
}

int process_add_to_profile(const struct process *process, struct profile *profile, uint32_t *ret_id)
{
	return profile_add_process(
		profile, &(struct profile_process){ process->pid, process->name, process->labels.view },
		ret_id);
}

void process_configure(struct process *process, struct process_config *ret)
{
	*ret = (struct process_config){ .ignored = process->ignored, .target = process->target };
	space_publish(&process->space, ret);
}
