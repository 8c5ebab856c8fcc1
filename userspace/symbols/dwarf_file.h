/* Opens a file for libdw, with as little of it in memory as can be. */
#pragma once

#include <elfutils/libdw.h>

#include "elf/elf_image.h"
#include "elf/elf_view.h"
#include "symbols/dwarf_lines.h"

/* A zeroed one is closed. */
struct dwarf_file {
	struct elf_view view, supplement_view;
	Dwarf *dwarf, *supplement;
	struct line_sections sections;
};

/* `supplement` may be NULL. Fails if the DWARF is damaged or unpacks to too much. Close it in either case. */
bool dwarf_file_open(struct dwarf_file *file, const struct elf_image *image,
		     const struct elf_image *supplement);
void dwarf_file_close(struct dwarf_file *file);

/* As elf_view_step(). */
void dwarf_file_step(struct dwarf_file *file);
