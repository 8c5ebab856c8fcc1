/* The ELF files whose code a process has mapped, and what each offers to unwinding and naming. */
#pragma once

#include "base/array.h"
#include "daemon/commands/doctor/findings.h"
#include "elf/object_file.h"

struct loaded_file {
	char *path; /* as the process sees it */
	struct object_file *file; /* NULL if `error` says why not */
	int error;
};

struct loaded_files {
	struct object_cache *cache;
	ARRAY(struct loaded_file) list; /* by address */
	size_t anonymous; /* executable mappings of no file */
};

/* `tid` is any living thread of the process. */
int loaded_files_read(struct loaded_files *files, pid_t tid);
/* Suits _cleanup_(). */
void loaded_files_clear(struct loaded_files *files);

void examine_libc(struct report *report, struct loaded_files *files);
void examine_files(struct report *report, struct loaded_files *files, pid_t tid, bool debuginfod);
