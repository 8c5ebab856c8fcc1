/* The BPF programs and their maps: sized for this host, loaded, and attached to everything but the clocks. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/failure.h"
#include "tables.h"

/* Selected processes, and all those that the kernel follows to see whether they become one. */
#define MAX_SELECTED_PROCESSES 4096
#define MAX_KNOWN_PROCESSES 32768
#define MAX_WAITING_THREADS 32768

struct programs_options {
	struct settings settings; /* those that do not depend on the host */
	const char *btf_path;
	unsigned frequency;
	bool waits;
};

struct programs {
	struct bpf_object *object;
	ARRAY(struct bpf_link *) links;
	struct bpf_link *iterator; /* NULL without waits, and on kernels that have no BTF of their own */
	struct shared *shared;
	size_t cpu_count; /* possible CPUs */
	uint32_t ring_size;
	uint64_t seed; /* of code ids */
	/* Descriptors, which the object owns. */
	int tick, name_address, ring, processes, configs, unwind_pages, waits, counters;
};

int programs_load(const struct programs_options *options, struct programs **ret, struct failure *failure);
void programs_free(struct programs *programs);

/* Appends a sample_record with kernel frames for each thread that is overdue or, in a `census`, blocked. */
int programs_find_blocked(struct programs *programs, uint64_t census, struct buffer *out);

/* A kernel_lookup, where host_names_addresses(). `context` is the programs. */
const char *programs_name_address(void *context, uint64_t address);

/* The sums over all CPUs. */
int programs_read_counters(const struct programs *programs, struct cpu_counters *ret);
void programs_run_time(const struct programs *programs, uint64_t *ret_runs, uint64_t *ret_ns);
uint64_t programs_map_bytes(const struct programs *programs);
