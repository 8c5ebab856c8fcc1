/* Opens a file for libdw, with as little of it in memory as can be. This runs in a sandbox, and frees nothing. */
#pragma once

#include <elfutils/libdw.h>

#include "elf/elf_image.h"
#include "symbols/dwarf_lines.h"
#include "symbols/sandbox.h"

struct dwarf_file {
	Dwarf *dwarf;
	struct line_sections sections;

	Elf *mapped[SANDBOX_FILES];
	unsigned steps;
	long faults; /* when the mappings were last emptied */
};

/* The memory that the file's DWARF takes: that of its compressed sections. The others are mapped. */
uint64_t dwarf_file_size(const struct elf_image *image);

/* The descriptors are those of the file and of its supplement, if it has one. */
bool dwarf_file_open(struct dwarf_file *file, const int fds[SANDBOX_FILES]);
/* Call it often. It keeps what is resident of the mapped files to a few megabytes, however large they are. */
void dwarf_file_step(struct dwarf_file *file);
