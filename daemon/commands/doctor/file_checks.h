/* The ELF files whose code a process has mapped, and what each offers to unwinding and naming. */
#pragma once

#include "base/array.h"
#include "daemon/commands/doctor/findings.h"
#include "helper/helper.h"

struct loaded_file {
	char *path; /* as the process sees it */
	int error; /* if it is 0, the rest is set */
	bool has_interpreter;
	struct interpreter interpreter;
	int traits; /* as from helper_find_traits() */
};

struct loaded_files {
	struct helper *helper; /* borrowed */
	ARRAY(struct loaded_file) list; /* by address */
	size_t anonymous; /* executable mappings of no file */
};

/* `tid` is any living thread of the process. */
int loaded_files_read(struct loaded_files *files, pid_t tid);
/* Suits _cleanup_(). */
void loaded_files_clear(struct loaded_files *files);

void examine_libc(struct report *report, struct loaded_files *files);
void examine_files(struct report *report, struct loaded_files *files);
