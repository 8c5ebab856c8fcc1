/* Reads a file's DWARF into its index. */
#pragma once

#include "symbols/dwarf_file.h"
#include "symbols/line_index.h"

struct index_limits {
	size_t growth; /* of the index, in bytes */
	uint64_t cpu_time; /* by CLOCK_THREAD_CPUTIME_ID */
};

/*
 * Lists the units, and reads those that cover the `addresses`: one at least, and the rest until a limit is
 * passed. Packed DWARF takes as long for one unit as for all, so there it reads all.
 * -EBADMSG or -E2BIG if the file is of no use. After any failure the index is empty.
 */
int dwarf_index_units(struct dwarf_file *file, struct line_index *index, const uint64_t *addresses,
		      size_t count, struct index_limits limits);
