/* The kernel's functions, parsed from the lines of /proc/kallsyms. A zeroed table is empty. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"

#define KALLSYMS_NAME_SIZE 512

struct kallsyms {
	ARRAY(struct kallsyms_entry) entries;
	struct buffer names;
	bool has_addresses; /* they read as 0 without the privilege */

	/* The module whose lines are being added. Its symbols come in no order. */
	char module[64];
	uint64_t highest;
};

int kallsyms_add_line(struct kallsyms *table, const char *line);
int kallsyms_finish(struct kallsyms *table);
void kallsyms_clear(struct kallsyms *table);

/* NULL outside every function. The name lasts until the table is cleared. */
const char *kallsyms_find(const struct kallsyms *table, uint64_t address);
