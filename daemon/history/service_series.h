/* Each service's value over time, in slots of one length: its amount in the slot, or for a level its highest. */
#pragma once

#include "base/intern.h"
#include "format/protobuf.h"
#include "profile/profile.h"

/* Further services are counted as "[other]". */
#define SERIES_MAX_SERVICES 1000
#define SERIES_MAX_SLOTS 16384

struct service_row {
	char *service;
	uint64_t total; /* the sum of the values, or for a level the highest */
	uint64_t *values; /* by slot */
};

/* Start from zero and set the first four members. */
struct service_series {
	uint64_t start; /* CLOCK_REALTIME */
	uint64_t step;
	size_t slots;
	bool is_level;
	ARRAY(struct service_row) rows;
	struct intern index; /* of the rows' services */
};

/*
 * These two leave out what lies outside the slots. A value that spans several is spread over them, as are those of a
 * profile without a timeline.
 */
int service_series_add_profile(struct service_series *series, const struct profile *profile);
int service_series_add(struct service_series *series, const struct service_series *other);

/* Sorts the rows, the largest first, and adds up those after the first `count` as "[other]". */
int service_series_keep_largest(struct service_series *series, size_t count);

void service_series_encode(const struct service_series *series, struct buffer *out);
/* Into a zeroed one. Fails with -EBADMSG. */
int service_series_decode(struct service_series *series, struct protobuf_reader message);

/* Suits _cleanup_(). */
void service_series_clear(struct service_series *series);
