/* Opens a file for libdw, with as little of it in memory as can be. */
#pragma once

#include <elfutils/libdw.h>

#include "elf/elf_image.h"
#include "symbols/dwarf_lines.h"

/* A zeroed one is closed. */
struct dwarf_file {
	Dwarf *dwarf, *supplement;
	struct line_sections sections;

	Elf *elf, *supplement_elf;
	unsigned steps;
	long faults; /* when the pages were last dropped */
};

/* `supplement` may be NULL. Fails if the DWARF is damaged or unpacks to too much. Close it in either case. */
bool dwarf_file_open(struct dwarf_file *file, const struct elf_image *image,
		     const struct elf_image *supplement);
void dwarf_file_close(struct dwarf_file *file);

/* Call it often. It keeps what is resident of the mapped files to a few megabytes, however large they are. */
void dwarf_file_step(struct dwarf_file *file);
