/*
 * The kernel's functions, parsed from the lines of /proc/kallsyms. There are over 100,000, so they are
 * packed: in blocks, each name stored as what it does not share with the one before. A zeroed table is empty.
 */
#pragma once

#include "base/array.h"
#include "base/buffer.h"

#define KALLSYMS_NAME_SIZE 512

struct kallsyms {
	ARRAY(struct kallsyms_block) blocks;
	bool has_addresses; /* they read as 0 without the privilege */

	/* A module's symbols come in no order, so they wait here until its last one. */
	char module[64];
	ARRAY(struct kallsyms_entry) pending;
	struct buffer pending_names;
};

int kallsyms_add_line(struct kallsyms *table, const char *line);
int kallsyms_finish(struct kallsyms *table);
void kallsyms_clear(struct kallsyms *table);

bool kallsyms_find(const struct kallsyms *table, uint64_t address, uint64_t *ret_start,
		   char name[KALLSYMS_NAME_SIZE]);
