/*
 * Execs that are under way. The kernel maps the new program before it gives the process a new image, so those
 * mappings wait here. A zeroed table is empty.
 */
#pragma once

#include "base/map.h"
#include "elf/object_file.h"

/* The kernel maps the program, its loader and the vDSO. */
#define MAX_EXEC_MAPPINGS 16

struct exec {
	pid_t pid;
	uint64_t time;
	size_t count;
	struct mapped_file mappings[MAX_EXEC_MAPPINGS]; /* the program's first; they own their paths */
};

struct exec_table {
	struct map by_pid;
};

int exec_table_begin(struct exec_table *table, pid_t pid, uint64_t time);
/* Returns 1 if the process is in an exec, which then has the mapping; else 0 or -ENOMEM. */
int exec_table_add_mapping(struct exec_table *table, pid_t pid, const struct mapped_file *mapped);
/* NULL if the process is not in one. */
const struct exec *exec_table_find(const struct exec_table *table, pid_t pid);
void exec_table_end(struct exec_table *table, pid_t pid);
/* Drops those whose end was never reported. */
void exec_table_expire(struct exec_table *table, uint64_t now);
void exec_table_clear(struct exec_table *table);
