/* What a recording says at its end: the hottest functions, and whatever was lost or incomplete. */
#pragma once

#include "profile/profile.h"
#include "profiler/counters.h"

/* `counters` may be NULL. */
void summary_print(const struct profile *profile, const struct profiler_counters *counters);
