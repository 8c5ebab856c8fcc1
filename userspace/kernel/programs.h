/* The BPF programs and their maps: sized for this host, loaded, and attached to everything but perf events. */
#pragma once

#include "kernel/kernel.h"

struct programs {
	struct bpf_object *object;
	ARRAY(struct bpf_link *) links;
	struct bpf_link *iterator; /* NULL without waits, and on kernels that have no BTF of their own */
	struct shared *shared;
	size_t cpu_count; /* possible CPUs */
	uint32_t ring_size;
	/* Descriptors, which the object owns. */
	int tick, name_address, ring, processes, configs, unwind_pages, waits, counters;
};

int programs_load(const struct kernel_options *options, struct programs **ret, struct failure *failure);
void programs_free(struct programs *programs);

/* These two are as kernel.h describes them. */
int programs_find_blocked(struct programs *programs, uint64_t all_since, struct buffer *out);
const char *programs_name_address(struct programs *programs, uint64_t address);

/* The sums over all CPUs. */
int programs_read_counters(const struct programs *programs, struct cpu_counters *ret);
void programs_run_time(const struct programs *programs, uint64_t *ret_runs, uint64_t *ret_ns);
uint64_t programs_map_bytes(const struct programs *programs);
