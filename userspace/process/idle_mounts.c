#include "process/idle_mounts.h"

/* `busy` is a set of mounts. */
static int note_busy(void *busy, const struct module *module)
{
	int r = 0;

	for (size_t i = 0; module && i < module->descriptors && r == 0; i++)
		if (module->mounts[i])
			r = map_put(busy, module->mounts[i], busy);
	return r;
}

static int note_process(struct map *busy, const struct process *process)
{
	int r = note_busy(busy, process->executable);

	ARRAY_FOREACH(mapping, &process->space.mappings)
		r = r ?: note_busy(busy, mapping->module);
	return r;
}

/* A module that is in use has made all its own mounts busy. */
static bool holds_idle_mount(const struct module *module, const struct map *busy)
{
	for (size_t i = 0; i < module->descriptors; i++)
		if (module->mounts[i] && !map_get(busy, module->mounts[i]))
			return true;
	return false;
}

int idle_mounts_find(struct tracker *tracker, struct idle_mounts *idle)
{
	_cleanup_(map_clear) struct map busy = {};
	const struct process *process;
	struct module *module;
	int r;

	if (!TAKE(tracker->modules.may_pin_mounts, false))
		return 0;

	r = module_finder_each_awaited(&tracker->finder, note_busy, &busy);
	MAP_FOREACH(process, &tracker->by_image)
		r = r ?: note_process(&busy, process);

	MAP_FOREACH(module, &tracker->modules.by_number) {
		if (r < 0 || module->state != MODULE_OPEN || !holds_idle_mount(module, &busy))
			continue;
		r = map_put(&idle->modules, module->number, module);
		if (r == 0)
			module_ref(module);
	}
	return r;
}

void idle_mounts_release(struct tracker *tracker, const struct idle_mounts *idle)
{
	struct module *module;

	MAP_FOREACH(module, &idle->modules)
		module->state = MODULE_CLOSING;
	if (idle->modules.count)
		module_finder_forget_closing(&tracker->finder);
}

void idle_mounts_clear(struct idle_mounts *idle)
{
	struct module *module;

	MAP_FOREACH(module, &idle->modules)
		module_unref(module);
	map_clear(&idle->modules);
}
