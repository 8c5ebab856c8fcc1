/* A bound on how many different names are given out, since each starts a series in the backend. */
#pragma once

#include "base/intern.h"

#define NAME_CAP_COUNT 256
#define NAME_CAP_OTHER "other"

/* A zeroed one is ready. */
struct name_cap {
	struct intern names; /* those given out since `since` */
	uint64_t since;
};

/* Returns `name`, or NAME_CAP_OTHER if it is a new one and this hour has had its count. */
const char *name_cap_apply(struct name_cap *cap, const char *name);
void name_cap_clear(struct name_cap *cap);
