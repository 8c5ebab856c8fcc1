/* Names and merges each stack of a tally, and adds it to a profile. */
#pragma once

#include "api/counters.h"
#include "api/options.h"
#include "render/namer.h"
#include "stacks/thread_table.h"

/* `namer` is fresh. `threads` is NULL unless they are kept apart. Stacks' faults add to `counters`. */
int render_tally(const struct tally *tally, struct namer *namer, const struct thread_table *threads,
		 enum frame_view view, struct profiler_counters *counters);
