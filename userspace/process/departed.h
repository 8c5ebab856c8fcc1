/*
 * What is remembered, for a second or two, of processes that have exited or called exec. Time of theirs still
 * arrives: the ticks of the exit itself, and what the kernel had added up. A zeroed one is empty.
 */
#pragma once

#include "process/process.h"

struct departed {
	struct map recent, older; /* image -> a process without its code */
	struct map missed; /* as a set: the PIDs of Pythons that were gone before they could be selected */
	struct intern python_names;
};

/* Takes the process over, and lets go of its files. */
void departed_add(struct departed *departed, struct process *process);
/* NULL if there is none. */
struct process *departed_find(struct departed *departed, uint64_t image);
/* For about once a second, when no record waits. It forgets those that nobody has looked for since last time. */
void departed_expire(struct departed *departed);
void departed_clear(struct departed *departed);

static inline int departed_add_missed(struct departed *departed, pid_t pid)
{
	return map_put(&departed->missed, pid, departed);
}

static inline bool departed_was_missed(const struct departed *departed, pid_t pid)
{
	return map_get(&departed->missed, pid);
}

/* When a process is gone and the records of its mappings were lost, only its name can say what it was. */
void departed_learn_python_name(struct departed *departed, const char *name);
bool departed_is_python_name(const struct departed *departed, const char *name);
