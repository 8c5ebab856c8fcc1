/* Reads a file's DWARF into its index. */
#pragma once

#include "symbols/dwarf_file.h"
#include "symbols/line_index.h"

struct index_request {
	const uint64_t *addresses; /* sorted */
	size_t count;
	/* Leaves out whatever these addresses do not need. The index then gives wrong answers for others. */
	bool only_these;

	/* Limits. */
	size_t growth; /* of the index, in bytes */
	uint64_t cpu_time; /* by CLOCK_THREAD_CPUTIME_ID */
};

/*
 * Lists the units, and reads those that cover the addresses: one at least, and the rest until a limit is
 * passed. Packed DWARF takes as long for one unit as for all, so there it reads all.
 * -EBADMSG or -E2BIG if the file is of no use. After any failure the index is empty.
 */
int dwarf_index_units(struct dwarf_file *file, struct line_index *index, const struct index_request *request);
