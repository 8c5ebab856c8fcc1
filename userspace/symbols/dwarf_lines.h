/*
 * Runs one unit's line program, for DWARF 2 to 5, and keeps none of its rows. libdw builds the whole table:
 * 40 MB for a CPython that link-time optimisation made into a single unit.
 */
#pragma once

#include "base/buffer.h"
#include "symbols/dwarf_file.h"

struct line_file {
	const char *name; /* in the sections, or in the table's `texts` */
	uint64_t directory;
	uint32_t path; /* for the caller's use; 0 at first */
};

typedef ARRAY(struct line_file) line_files;

/* A zeroed one is empty. */
struct line_table {
	line_files directories, files;
	struct intern texts;
};

/* The source of the code from `start` up to `end`, which is above it. */
struct line_row {
	uint64_t start, end;
	uint32_t file, line;
};

/*
 * A result other than 0 stops the program, and is returned. The rest of this run of rows is passed over up to the
 * one that holds the address `wanted`, if that is set.
 */
typedef int (*row_callback)(void *context, const struct line_row *row, uint64_t *wanted);

/* Replaces the table, and then calls back for each row. */
int line_table_read(struct line_table *table, struct dwarf_stream sections[DWARF_SECTIONS], uint64_t offset,
		    row_callback callback, void *context);
void line_table_clear(struct line_table *table);

/* Appends nothing if there is no such file. `unit_directory` is where the compiler ran, or NULL. */
void line_table_append_path(const struct line_table *table, uint64_t file, const char *unit_directory,
			    struct buffer *out);
