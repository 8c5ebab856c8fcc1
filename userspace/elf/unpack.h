/* Compressed sections. Each function returns a descriptor of the contents, which are held in memory. */
#pragma once

#include "elf/object_cache.h"

/* Nothing that is or becomes larger is unpacked. */
#define MAX_UNPACKED_SIZE (UINT64_C(16) << 20)

/* Whether the cache has unpacked so much since its last trim that nothing more should be. */
bool unpack_must_wait(const struct object_cache *cache);

int unpack_xz(struct object_file *file, const struct elf_section *section);
/* For a section with SHF_COMPRESSED. */
int unpack_zlib(struct object_file *file, const struct elf_section *section);

/* The size of a section once unpacked, whether or not it has SHF_COMPRESSED. */
uint64_t unpacked_size(const struct elf_image *image, const struct elf_section *section);
