/*
 * A backend stores a profile under its labels, and pays for each distinct set. So the processes of an
 * interval that have equal labels are added together, and neither PIDs nor thread ids leave the host.
 */
#pragma once

#include "daemon/identity/labels.h"
#include "profile/profile.h"

/* The processes beyond this many series in one interval share the service name SERIES_OVERFLOW_NAME. */
#define SERIES_MAX 512
#define SERIES_OVERFLOW_NAME "[other]"

struct series {
	struct profile *profile; /* a copy, with one nameless process and at least one sample */
	struct labels labels; /* sorted; each has text, and `pid` its number too */
};

/* Visits each series that has samples. `series` lasts for the call. With `per_process`, `pid` is a label. */
int series_for_each(const struct profile *profile, bool per_process,
		    void (*visit)(void *context, const struct series *series), void *context);
