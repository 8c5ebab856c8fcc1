/*
 * A module is code that can be named apart from any process: an ELF file at a path, or a stretch of one
 * process's generated code. Its number is the upper half of a code address. Mappings hold the references, but
 * samples name modules too, so one without references lasts until module_table_sweep().
 */
#pragma once

#include "base/map.h"
#include "python/interpreter.h"
#include "tables.h"

struct module {
	struct module_table *table;
	uint64_t key;
	uint32_t number;
	unsigned references;
	bool stale; /* the last sweep found it unused, and it still is */
	bool hot; /* a sample has passed through it */
	struct object_file *file; /* NULL for generated code, and for a file that cannot be read */
	struct interpreter *interpreter; /* if the file holds a Python */
	int root_fd; /* of the first process seen to map it (for generated code, its /tmp), or -1 */

	/* Generated code only: its addresses count from `base`, and a perf map may name them. */
	bool generated;
	uint64_t base;
	pid_t inner_pid;
	uid_t owner;

	char path[];
};

#define RECENT_STRANGERS 512

struct module_table {
	struct object_cache *files;
	struct layout_set *layouts;
	struct map by_key, by_number;
	uint32_t last_number;
	size_t room; /* beyond so many modules, new files are not kept open */
	size_t idle; /* modules without references */
	uint64_t strangers[RECENT_STRANGERS]; /* ids of files that hold no Python */
};

/* Also raises this process's limit on open files. */
int module_table_init(struct module_table *table, const char *layout_directory, struct failure *failure);
void module_table_clear(struct module_table *table);

/* Whether a mapping is of a Python, at no cost in modules: it is asked about every program on the host. */
bool module_table_is_python(struct module_table *table, const struct mapped_file *mapping);

/* Returns a reference, and the code address of the mapping's start. `image` owns any generated code. */
int module_table_get(struct module_table *table, const struct mapped_file *mapping, uint64_t image,
		     struct module **ret, uint64_t *ret_code);

/* Frees the modules that were already unused at the last sweep, or `all` unused ones. */
void module_table_sweep(struct module_table *table, bool all);

static inline struct module *module_of(const struct module_table *table, uint64_t code)
{
	return map_get(&table->by_number, code >> 32);
}

/* Notes that a sample has passed through it. */
void module_heat(struct module *module);

struct module *module_ref(struct module *module);
void module_unref(struct module *module);
