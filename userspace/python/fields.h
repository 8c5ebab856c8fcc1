/* The members of struct offsets by name, with the versions that have them. Private to this folder. */
#pragma once

#include "python/layout.h"

struct field {
	const char *name;
	size_t position;
	unsigned since, until; /* minor versions, inclusive */
	enum {
		FIELD_OPTIONAL,
		FIELD_REQUIRED,
		FIELD_REQUIRED_IF_FREE_THREADED,
	} need;
};

extern const struct field fields[];

#define FIELD_FOREACH(field) for (const struct field *field = fields; (field)->name; (field)++)

/* No struct of CPython's comes near this size. */
#define OFFSET_LIMIT (1 << 24)

uint32_t field_get(const struct offsets *offsets, const struct field *field);
void field_set(struct offsets *offsets, const struct field *field, uint32_t value);

/* The first field that frames cannot be walked without and that the layout lacks, or NULL. */
const struct field *field_missing(const struct layout *layout);
