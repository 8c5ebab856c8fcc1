/* Opens the sections of a file's DWARF, with as little of them in memory as can be. */
#pragma once

#include "elf/elf_image.h"
#include "elf/elf_view.h"
#include "symbols/dwarf_stream.h"

enum dwarf_section {
	/* These two are large, and are read in order, so they stay packed. The others are held whole. */
	SECTION_INFO,
	SECTION_LINE,
	SECTION_ABBREV,
	SECTION_STR,
	SECTION_LINE_STR,
	SECTION_STR_OFFSETS,
	SECTION_ADDR,
	SECTION_RANGES,
	SECTION_RNGLISTS,
	DWARF_SECTIONS,
};

/* A zeroed one is closed, and its sections are empty. */
struct dwarf_file {
	struct elf_view view;
	struct dwarf_stream sections[DWARF_SECTIONS];
	struct dwarf_file *supplement; /* or NULL. Its SECTION_INFO is held whole. */
};

/* `supplement` may be NULL. Fails if the DWARF is damaged or unpacks to too much. Close it in either case. */
bool dwarf_file_open(struct dwarf_file *file, const struct elf_image *image,
		     const struct elf_image *supplement);
void dwarf_file_close(struct dwarf_file *file);

/* As elf_view_step(). */
void dwarf_file_step(struct dwarf_file *file);
