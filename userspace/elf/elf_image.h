/*
 * The headers of a little-endian ELF file of either class. libelf reads a section whole and sizes its tables
 * by what the file claims, which neither a library of 500 MB nor a hostile one allows. So only the segments
 * are held here, and everything else is read in place when it is asked for.
 */
#pragma once

#include <elf.h>

#include "base/array.h"
#include "elf/reader.h"

#define MAX_BUILD_ID_SIZE 32

struct elf_segment {
	uint32_t type, flags;
	uint64_t address;
	struct extent extent;
};

struct elf_section {
	char name[32];
	uint32_t type, link;
	uint64_t flags, address;
	struct extent extent;
};

struct elf_image {
	int fd;
	uint16_t machine;
	uint8_t pointer_size;
	uint64_t size, entry;
	ARRAY(struct elf_segment) segments;
	uint64_t sections_offset;
	uint16_t section_count, names_section;
	char build_id[2 * MAX_BUILD_ID_SIZE + 1];
};

/* Takes `fd`, also when it fails. -ENOEXEC if the file is not ELF. Clear the image in either case. */
int elf_image_open(struct elf_image *image, int fd);
void elf_image_clear(struct elf_image *image);

const struct elf_segment *elf_image_segment(const struct elf_image *image, uint32_t type);
/* The file's bytes from `address` to the end of the segment that loads it. */
bool elf_image_locate(const struct elf_image *image, uint64_t address, struct extent *ret);
int elf_image_read(const struct elf_image *image, uint64_t address, void *out, size_t size);

bool elf_image_section_at(const struct elf_image *image, uint32_t index, struct elf_section *ret);
/* Finds SHT_NOBITS sections too, which have an address and a size but nothing to read. */
bool elf_image_find_section(const struct elf_image *image, const char *name, struct elf_section *ret);
/* Finds only a section that has contents. */
bool elf_image_find_data(const struct elf_image *image, const char *name, struct elf_section *ret);

/* Reads `size` bytes of a build id as hexadecimal. `out` is left empty if they are too many. */
void read_build_id(struct reader *reader, uint64_t size, char out[2 * MAX_BUILD_ID_SIZE + 1]);
