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
	uint64_t ring_lifetime; /* in bytes; 0 if a ring lasts for ever */
	bool lacks_announcements; /* of mappings, whose tracepoint not every kernel with backports has */
	bool names_addresses; /* that program is loaded */
	uint64_t cgroup_id; /* of the target, or 0 */
	int cgroup; /* its descriptor, if there is one */
	/* Descriptors, which the object owns. */
	int tick, look, fault, name_address, ring, later_ring, processes, configs, unwind_pages, waits,
		unsent, counters;
};

int programs_load(const struct kernel_options *options, struct programs **ret, struct failure *failure);
void programs_free(struct programs *programs);

/* Has the programs write to a new ring, and returns its descriptor once none writes to the old one any more. */
int programs_renew_ring(struct programs *programs);

typedef ARRAY(struct unsent_record) unsent_records;

/* Empties the table of unsent time. The records are dated `now`. */
int programs_take_unsent(struct programs *programs, uint64_t now, unsent_records *out);

/* These four are as kernel.h describes them. */
int programs_find_blocked(struct programs *programs, const struct blocked_search *search, struct buffer *out);
bool programs_look_up_blocked(struct programs *programs, const struct blocked_search *search, pid_t tid,
			      struct sample_record *ret);
int programs_end_false_waits(struct programs *programs);
const char *programs_name_address(struct programs *programs, uint64_t address);

/* The sums over all CPUs. */
int programs_read_counters(const struct programs *programs, struct cpu_counters *ret);
void programs_run_time(const struct programs *programs, uint64_t *ret_runs, uint64_t *ret_ns);
uint64_t programs_map_bytes(const struct programs *programs);
