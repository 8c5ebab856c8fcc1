/* Compressed sections. Each function returns a descriptor of the contents, which are held in memory. */
#pragma once

#include "elf/object_cache.h"

/* Whether the cache has unpacked so much since its last trim that nothing more should be. */
bool unpack_must_wait(const struct object_cache *cache);

/* For a section with SHF_COMPRESSED. */
int unpack_section(struct object_file *file, const char *name, uint64_t *ret_size);
/* For a section that holds an xz file. */
int unpack_xz_section(struct object_file *file, const char *name);
