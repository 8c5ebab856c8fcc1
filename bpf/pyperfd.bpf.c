// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* All the kernel programs, as one object. It is built once per kernel architecture. */
#include "capture.h"
#include "kernel_names.h"
#include "lifecycle.h"
#include "sources/waits.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

static __noinline int take_tick(void *context, __u32 generation)
{
	struct task_ids ids;
	struct selection selection;

	if (!select_current(generation, &ids, &selection))
		return 0;

	count(ticks_taken);
	if (!capture(context, ids, &selection, bpf_ktime_get_ns(), 0))
		count(ticks_lost);
	return 0;
}

/* At low rates every cache line is a miss, so what a stranger's tick runs is kept together. */
SEC("perf_event")
int on_tick(void *context)
{
	__u32 generation;

	return is_known_unselected(&generation) ? 0 : take_tick(context, generation);
}
