/*
 * Runs one unit's line program, for DWARF 2 to 5, and keeps only the rows that were asked for. libdw builds
 * the whole table first: 40 MB for a CPython that link-time optimisation made into a single unit.
 */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "elf/byte_reader.h"

struct dwarf_section {
	const char *data;
	size_t size;
};

struct line_sections {
	struct dwarf_section line, line_str, str;
};

struct line_file {
	const char *name; /* points into the sections */
	uint64_t directory;
};

typedef ARRAY(struct line_file) line_files;

/* A zeroed one is empty. */
struct line_table {
	line_files directories, files;
};

struct line_row {
	bool found;
	uint32_t file, line;
};

/* Replaces the table, and sets the row of each address that the program covers. They are sorted. */
void line_table_read(struct line_table *table, const struct line_sections *sections, uint64_t offset,
		     const uint64_t *addresses, size_t count, struct line_row *rows);
void line_table_clear(struct line_table *table);

/* Appends nothing if there is no such file. `unit_directory` is where the compiler ran, or NULL. */
void line_table_append_path(const struct line_table *table, uint64_t file, const char *unit_directory,
			    struct buffer *out);
