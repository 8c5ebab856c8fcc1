/* What other producers mean by the value types, frames and labels of their pprof files. */
#pragma once

#include "base/map.h"
#include "format/pprof_tables.h"
#include "profile/profile.h"

/* One of a file's value types, as a profile has it. */
struct pprof_value {
	size_t index;
	const struct profile_type *type;
	uint64_t scale; /* from the file's unit to the type's */
	uint64_t period;
};

/* The one called `name`, or with NULL the default. Fails with -ENOKEY if there is none. */
int foreign_choose_value(const struct pprof_tables *tables, const char *name, struct pprof_value *ret);

/* Adds the address of each file name that is of Python code as a key. */
int foreign_find_python_files(const struct pprof_tables *tables, struct map *files);

/* Finds a file, a line and Python code in a frame that was taken for native. Its texts may move into `room`. */
void foreign_refine_frame(struct frame *frame, const struct map *python_files, struct buffer *room);

/* The length of the module in "module.qualname", as far as the file tells, or 0. */
size_t foreign_module_size(const char *name, const char *file);

/* Gives the label pyperfd's key, if there is one for it. Returns false for a label to leave out. */
bool foreign_refine_label(struct label *label);
