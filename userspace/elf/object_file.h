/*
 * An open ELF file. Files are shared through a cache and counted by reference. Their contents are untrusted and
 * may change while they are read, so only the helper's parser opens them.
 */
#pragma once

#include <sys/types.h>

#include "base/cleanup.h"

struct object_cache;
struct object_file;

/* One executable mapping, as /proc/PID/maps or the kernel's side-band records describe it. */
struct mapped_file {
	pid_t pid;
	uint64_t start, end, offset;
	dev_t device;
	uint64_t inode;
	const char *path; /* as the process sees it, or "[vdso]" */
};

int object_cache_new(struct object_cache **ret);
/* Every reference must have been dropped. */
void object_cache_free(struct object_cache *cache);
DEFINE_CLEANUP(struct object_cache *, object_cache_free)

/* Closes the files that nothing refers to, and brings what was learnt back under its budget. */
void object_cache_trim(struct object_cache *cache);

struct object_file *object_file_ref(struct object_file *file);
void object_file_unref(struct object_file *file);
DEFINE_CLEANUP(struct object_file *, object_file_unref)

uint16_t object_file_machine(const struct object_file *file); /* EM_* */
unsigned object_file_pointer_size(const struct object_file *file);

/*
 * A symbol that the file itself defines, from .dynsym or else .symtab. -ENOENT if there is none. It reads
 * through the names of both tables, which takes milliseconds in a large library. `ret_size` may be NULL.
 */
int object_file_lookup(const struct object_file *file, const char *name, uint64_t *ret_address,
		       uint64_t *ret_size);
int object_file_section(const struct object_file *file, const char *name, uint64_t *ret_address,
			uint64_t *ret_size);
/* Reads all of `size` bytes at one of the file's addresses, or fails. */
int object_file_read(const struct object_file *file, uint64_t address, void *out, size_t size);
