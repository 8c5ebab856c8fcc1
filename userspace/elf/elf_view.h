/* libelf's view of a file, for the length of one question. It borrows the descriptor. */
#pragma once

#include <gelf.h>

#include "base/cleanup.h"

/* `elf` is NULL if libelf failed. Every function takes that for a file without sections, as libelf's do. */
struct elf_view {
	Elf *elf;
	unsigned steps;
	long faults; /* when the pages were last dropped */
};

/* Reads each section whole when it is asked for. */
struct elf_view elf_view_read(int fd);
/* For sections of any size. Touching what a file has lost since raises SIGBUS. */
struct elf_view elf_view_map(int fd);
void elf_view_close(struct elf_view *view);

/* Steps to the next section, or from NULL to the first. Returns its name, or NULL after the last. */
const char *elf_view_next_section(const struct elf_view *view, Elf_Scn **section, GElf_Shdr *header);
/* NULL unless the section exists and has contents. */
Elf_Scn *elf_view_find_section(const struct elf_view *view, const char *name, GElf_Shdr *header);

/* Takes a mapped view's pages out of the resident set. They come back when they are touched. */
void elf_view_drop_pages(const struct elf_view *view);
/* Call it often on a mapped view. It keeps only a few megabytes resident, however large the file is. */
void elf_view_step(struct elf_view *view);
