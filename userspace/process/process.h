/* One selected process, from a fork or exec to the next exec or exit: its code, and any Python. */
#pragma once

#include "base/buffer.h"
#include "process/address_space.h"
#include "profile/profile.h"
#include "records.h"

struct process {
	pid_t pid;
	uint64_t image;
	uint64_t since; /* earlier records of this PID are of other images */
	char name[TASK_NAME_SIZE];
	struct label_list labels;
	bool ignored;
	bool retired;

	struct space space;
	struct module *executable; /* NULL if unknown */
	struct module *python_module; /* NULL if there is no Python */
	struct interpreter python;
	uint64_t python_bias;
	struct target target;

	bool changed; /* the kernel's configuration is behind */
	bool refused; /* the kernel has no room for it */
	uint64_t misled_until; /* before this time, the kernel took some addresses for code that had gone */
	uint64_t next_sync, sync_interval;

	/* Its id in the profile of that number, which is never 0. */
	uint64_t profile_number;
	uint32_t profile_id;
};

int process_new(pid_t pid, uint64_t image, uint64_t since, const char *name, struct process **ret);
void process_free(struct process *process);
DEFINE_CLEANUP(struct process *, process_free)

int process_inherit(struct process *process, const struct process *parent);

/* The first mapping of a new image is its executable's. */
int process_map(struct process *process, struct module_table *modules, const struct mapped_file *mapped);
/* Reads the mappings from /proc, through a living thread, into a space for process_set_space(). */
int process_read_space(const struct process *process, struct module_table *modules, pid_t tid,
		       struct space *ret, struct module **ret_executable);
/* Takes the space over. */
void process_set_space(struct process *process, struct space *space, struct module *executable);

int process_set_labels(struct process *process, struct labels labels);
int process_add_to_profile(const struct process *process, struct profile *profile, uint32_t *ret_id);

void process_configure(struct process *process, struct process_config *ret);
