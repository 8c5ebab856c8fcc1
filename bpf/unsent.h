/*
 * Time that no record in the ring stands for. It adds up in a table, by thread, and user space empties that
 * table whenever it reads the ring. So however far user space lags, it still learns whose time it missed.
 */
#pragma once

#include "task.h"

/* The entry to add to, or NULL if the table is full. Only one CPU at a time works for a thread. */
static __noinline struct unsent_time *unsent_entry(const struct unsent_key *key,
						   const struct task_struct *task)
{
	struct unsent_time *time = bpf_map_lookup_elem(&unsent, key);

	if (!time) {
		struct unsent_time first = {};

		bpf_probe_read_kernel_str(first.name, sizeof(first.name), task->comm);
		bpf_map_update_elem(&unsent, key, &first, BPF_NOEXIST);
		time = bpf_map_lookup_elem(&unsent, key);
		globals.shared.has_unsent = true;
	}
	return time;
}
