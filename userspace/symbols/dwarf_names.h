/*
 * Finds the symbols of functions and inlined calls. An entry often inherits its name from one in another unit,
 * before or after it, so they are numbered as they are met and looked up together afterwards.
 */
#pragma once

#include "base/map.h"
#include "symbols/dwarf_unit.h"
#include "symbols/line_index.h"

/* Set the first two members. */
struct dwarf_names {
	struct dwarf_file *file;
	struct line_index *index;

	struct intern texts; /* for a struct dwarf_unit */
	struct map numbers; /* by reference to an entry; each is one more than the number */
	ARRAY(struct name_search) searches;
	ARRAY(struct noted_entry) noted;
};

/* A packed section is not read twice, so each of its functions and calls must be noted, in order. */
int dwarf_names_note(struct dwarf_names *names, const struct dwarf_unit *unit,
		     const struct dwarf_entry *entry);

/* Returns the number that the entry's symbol has in the index. It is "" until dwarf_names_finish(). */
int dwarf_names_number(struct dwarf_names *names, const struct dwarf_unit *unit,
		       const struct dwarf_entry *entry);
int dwarf_names_finish(struct dwarf_names *names);
void dwarf_names_clear(struct dwarf_names *names);
