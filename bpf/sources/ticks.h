/* Time on the CPU: a sample at each tick of a CPU's clock. */
#pragma once

#include "capture.h"

SEC("perf_event")
int on_tick(void *context)
{
	struct scratch *scratch;
	__u32 generation, slot;

	if (is_known_unselected(&generation))
		return 0;
	slot = slot_of(SOURCE_TICK);
	scratch = scratch_at(slot);
	if (!scratch || !select_current(generation, &scratch->selection))
		return 0;

	count(ticks_taken);
	begin_sample(&scratch->walker.sample, &scratch->selection, SOURCE_TICK, bpf_ktime_get_ns());
	if (!take_sample(context, scratch, slot, arch_interrupted_kernel(context)))
		count(ticks_lost);
	return 0;
}
