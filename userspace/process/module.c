#include "process/module.h"

#include <limits.h>
#include <string.h>
#include <sys/resource.h>

#include "base/hash.h"
#include "base/procfs.h"
#include "base/text.h"
#include "symbols/perf_map.h"

/* The file, its debug file and a root directory. A quarter of the limit is left for everything else. */
#define DESCRIPTORS_PER_MODULE 3
#define MAX_OPEN_MODULES 16384u

#define DELETED " (deleted)"
#define NO_RULES ((uint32_t)(CODE_GENERATED >> 32))
/* Generated code is cut into modules at multiples of this, which leaves each room for a mapping as large. */
#define GENERATED_ALIGNMENT (UINT64_C(1) << 31)

int module_table_init(struct module_table *table, const char *layout_directory, struct failure *failure)
{
	struct rlimit files = {};

	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	table->room = MIN(files.rlim_max / (DESCRIPTORS_PER_MODULE + 1), MAX_OPEN_MODULES);

	if (object_cache_new(&table->files) < 0)
		return failure_set(failure, -ENOMEM, "%m");
	return layout_set_new(layout_directory, &table->layouts, failure);
}

static void module_free(struct module *module)
{
	map_remove(&module->table->by_key, module->key);
	map_remove(&module->table->by_number, module->number);
	module->table->idle--;
	object_file_unref(module->file);
	closep(&module->root_fd);
	free(module->interpreter);
	free(module);
}

void module_table_sweep(struct module_table *table, bool all)
{
	struct module *module;

	MAP_FOREACH(module, &table->by_number)
		if (!module->references && (TAKE(module->stale, true) || all))
			module_free(module);
	object_cache_trim(table->files);
}

void module_table_clear(struct module_table *table)
{
	if (table->files)
		module_table_sweep(table, true);
	map_clear(&table->by_key);
	map_clear(&table->by_number);
	layout_set_free(table->layouts);
	object_cache_free(table->files);
}

struct module *module_ref(struct module *module)
{
	module->table->idle -= !module->references++;
	module->stale = false;
	return module;
}

void module_unref(struct module *module)
{
	if (module)
		module->table->idle += !--module->references;
}

/* The debug file is looked for now, since a container's mounts may be gone when the profile is written. */
void module_heat(struct module *module)
{
	if (!TAKE(module->hot, true) && module->file)
		symbols_find_debug_file(module->file,
					&(struct debug_search){ module->root_fd, .path = module->path });
}

static uint64_t key_of(uint64_t first, uint64_t second, const char *path)
{
	const uint64_t parts[] = { first, second, hash_bytes(path, strlen(path)) };

	return hash_bytes(parts, sizeof(parts));
}

/* Returns 1 if the module is new. It has no references then, so a sweep frees it if the caller gives up. */
static int find_or_add(struct module_table *table, uint64_t key, const char *path, uint32_t number_flags,
		       struct module **ret)
{
	struct module *module = map_get(&table->by_key, key);
	size_t size = strlen(path) + 1;

	if (module) {
		*ret = module;
		return 0;
	}

	module = malloc(sizeof(*module) + size);
	if (!module)
		return -ENOMEM;
	*module = (struct module){
		.table = table,
		.key = key,
		.number = (++table->last_number & ~NO_RULES) | number_flags,
		.root_fd = -1,
	};
	memcpy(module->path, path, size);
	table->idle++;

	if (map_put(&table->by_key, key, module) < 0 ||
	    map_put(&table->by_number, module->number, module) < 0) {
		module_free(module);
		return -ENOMEM;
	}
	*ret = module;
	return 1;
}

/* A process writes its perf map under the last of its ids, that of its own namespace. */
static void find_map_writer(struct module *module, pid_t tid)
{
	_cleanup_(buffer_clear) struct buffer status = {};
	const char *ids, *users;
	char *end;

	procfs_read(tid, "status", PROCFS_MAX_STATUS, &status);
	ids = procfs_field(buffer_text(&status), "NStgid") ?: procfs_field(buffer_text(&status), "Tgid");
	users = procfs_field(buffer_text(&status), "Uid");
	if (!ids || !users)
		return;

	do {
		module->inner_pid = (pid_t)strtol(ids, &end, 10);
		ids = end;
	} while (*ids == '\t');
	strtoul(users, &end, 10);
	module->owner = strtoul(end, NULL, 10); /* the effective user */
	module->root_fd = perf_map_open_folder(tid);
}

static int get_generated(struct module_table *table, const struct mapped_file *mapped, uint64_t image,
			 struct module **ret, uint64_t *ret_address)
{
	uint64_t base = mapped->start & ~(GENERATED_ALIGNMENT - 1);
	int r = find_or_add(table, key_of(image, base, ""), "[jit]", NO_RULES, ret);

	if (r > 0) {
		(*ret)->generated = true;
		(*ret)->base = base;
		if (table->by_number.count <= table->room)
			find_map_writer(*ret, mapped->pid);
	}
	*ret_address = mapped->start - base;
	return r;
}

static int get_unreadable(struct module_table *table, const struct mapped_file *mapped, struct module **ret,
			  uint64_t *ret_address)
{
	*ret_address = mapped->offset % GENERATED_ALIGNMENT;
	return find_or_add(table, key_of(mapped->device, mapped->inode, mapped->path), mapped->path, NO_RULES,
			   ret);
}

static bool identify(struct module_table *table, struct object_file *file, struct interpreter *ret)
{
	uint64_t id = object_file_id(file), *stranger = &table->strangers[id % RECENT_STRANGERS];

	if (*stranger != id && interpreter_identify(table->layouts, file, ret) > 0)
		return true;
	*stranger = id;
	return false;
}

static int get_file(struct module_table *table, const struct mapped_file *mapped, struct object_file *file,
		    struct module **ret)
{
	int r = find_or_add(table, key_of(object_file_id(file), 0, mapped->path), mapped->path, 0, ret);
	struct interpreter interpreter;

	if (r <= 0)
		return r;

	(*ret)->file = object_file_ref(file);
	(*ret)->root_fd = procfs_open_root(mapped->pid);
	if (identify(table, file, &interpreter)) {
		(*ret)->interpreter = malloc(sizeof(interpreter));
		if (!(*ret)->interpreter)
			return -ENOMEM;
		*(*ret)->interpreter = interpreter;
	}
	return 0;
}

/* The same mapping, under the name that its file had. */
static struct mapped_file undeleted(const struct mapped_file *mapped, char path[static PATH_MAX])
{
	struct mapped_file copy = *mapped;

	if (text_ends_with(mapped->path, DELETED)) {
		snprintf(path, PATH_MAX, "%.*s", (int)(strlen(mapped->path) - strlen(DELETED)), mapped->path);
		copy.path = path;
	}
	return copy;
}

static bool has_file(const struct mapped_file *mapped)
{
	return mapped->inode || strcmp(mapped->path, "[vdso]") == 0;
}

/* Code that the kernel lends to a process, other than the vDSO. */
static bool is_kernel_page(const struct mapped_file *mapped)
{
	static const char *const names[] = { "[vsyscall]", "[sigpage]", "[vectors]", "[uprobes]" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strcmp(mapped->path, names[i]) == 0)
			return true;
	return false;
}

bool module_table_is_python(struct module_table *table, const struct mapped_file *mapping)
{
	_cleanup_(object_file_unrefp) struct object_file *file = NULL;
	char path[PATH_MAX];
	const struct mapped_file mapped = undeleted(mapping, path);
	struct interpreter interpreter;
	const struct module *module;

	if (!mapped.inode || object_file_open(table->files, &mapped, &file) < 0)
		return false;

	module = map_get(&table->by_key, key_of(object_file_id(file), 0, mapped.path));
	return module ? module->interpreter != NULL : identify(table, file, &interpreter);
}

/* Whatever one process maps, other processes' Pythons must still be found. */
static bool has_room_for(struct module_table *table, const struct mapped_file *mapped,
			 struct object_file *file)
{
	struct interpreter interpreter;

	return table->by_number.count < table->room ||
	       map_get(&table->by_key, key_of(object_file_id(file), 0, mapped->path)) ||
	       identify(table, file, &interpreter);
}

int module_table_get(struct module_table *table, const struct mapped_file *mapping, uint64_t image,
		     struct module **ret, uint64_t *ret_code)
{
	_cleanup_(object_file_unrefp) struct object_file *file = NULL;
	char path[PATH_MAX];
	const struct mapped_file mapped = undeleted(mapping, path);
	int r = has_file(&mapped) ? object_file_open(table->files, &mapped, &file) : -ENOEXEC;
	struct module *module;
	uint64_t address, bias;

	if (r == -ENOEXEC && !is_kernel_page(&mapped)) {
		r = get_generated(table, &mapped, image, &module, &address);
	} else if (r < 0 || object_file_bias(file, &mapped, &bias) < 0 || mapped.end - bias > UINT32_MAX ||
		   !has_room_for(table, &mapped, file)) {
		r = get_unreadable(table, &mapped, &module, &address);
	} else {
		r = get_file(table, &mapped, file, &module);
		address = mapped.start - bias;
	}
	if (r < 0)
		return r;

	*ret = module_ref(module);
	*ret_code = (uint64_t)module->number << 32 | address;
	return 0;
}
