/* What a recording says at its end: the hottest functions, and whatever was lost or incomplete. */
#pragma once

#include "api/counters.h"
#include "base/buffer.h"
#include "profile/ranking.h"

/* `counters` may be NULL. */
void summary_print(const struct profile *profile, const struct profiler_counters *counters);

/* What goes before "time": "CPU", "wall-clock", "off-CPU". */
const char *summary_mode_title(enum profile_mode mode);

/* "250 ms", "1.5 s", "3 min 20 s", "2 h 05 min". */
void summary_append_time(struct buffer *out, uint64_t nanoseconds);

/* "on CPU 33%, [gil wait] 60%, [sleep] 7%" */
void summary_append_waits(struct buffer *out, const struct ranking *ranking, uint64_t total);

static inline double summary_percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}
