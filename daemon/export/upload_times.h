/*
 * Pyroscope keeps one profile for each series and millisecond, and accepts the others without a word. So each
 * piece of a split profile starts a millisecond after the last, and no later interval starts among them.
 */
#pragma once

#include "profile/profile.h"

/* The times that the uploads of one profile type have had. Start from zero. */
struct upload_times {
	struct profile_info interval;
	uint64_t first_start; /* of the interval's first piece */
	uint64_t next_free; /* the start of the millisecond after every piece's */
};

void upload_times_begin(struct upload_times *times, const struct profile_info *interval);
/* Gives a series of that interval the time of its piece of this number. The pieces end together. */
void upload_times_place(struct upload_times *times, size_t piece, struct profile *series);
