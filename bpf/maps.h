/* The programs' maps and variables. User space sets the sizes that depend on the host. */
#pragma once

#include "kernel_types.h"

#define WALK_ROUTINE __attribute__((noinline))
#define CODE_PART_LIMIT 4096
#include "walk/walker.h"

#define RECENT_MAPPINGS 4
#define RECENT_RULES 1024
/* The table of where each thread's state was last found. */
#define THREAD_HINTS 8192
/* The table of code objects that user space has been told about. */
#define SENT_CODE_BUCKETS 32768
#define SENT_CODE_WAYS 4

struct recent_rule {
	__u64 code;
	struct unwind_rule rule;
};

struct task_ids {
	__u32 pid, tid;
};

/* A task that is to be sampled. */
struct selection {
	struct task_ids ids;
	__u64 image;
	__u64 config_image; /* the key of its configuration, which is missing until user space has looked at it */
	__u32 stale_thread_pointer;
};

/*
 * The working memory of one source on one CPU, which is too large for a per-CPU map. A tick can interrupt a
 * source that runs with interrupts on, but no source interrupts itself, so a slot has one user at a time.
 */
struct scratch {
	struct selection selection;
	__u32 next_mapping;
	bool urgent; /* something in this sample should not wait for user space's next turn */
	struct kernel_mapping mappings[RECENT_MAPPINGS]; /* of this sample's process */
	union saved_registers saved;
	struct walker walker;
	struct recent_rule rules[RECENT_RULES];
};

/* All sources on a CPU share these. If a tick interrupts an update, one wake-up or copy goes unpaid. */
struct cpu_budgets {
	__u64 last_wakeup;
	__u64 copies_paid_until;
	struct rate wait_captures;
};

#define MAP(name, map_type, key_type, value_type, entries) \
	struct {                                           \
		__uint(type, map_type);                    \
		__uint(max_entries, entries);              \
		__type(key, key_type);                     \
		__type(value, value_type);                 \
	} name SEC(".maps")

MAP(scratch_slots, BPF_MAP_TYPE_ARRAY, __u32, struct scratch, 1);
MAP(cpu_budgets, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct cpu_budgets, 1);
MAP(counters, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct cpu_counters, 1);
MAP(processes, BPF_MAP_TYPE_HASH, __u32, struct process_entry, 1);
MAP(configs, BPF_MAP_TYPE_HASH, __u64, struct process_config, 1);
MAP(unwind_pages, BPF_MAP_TYPE_HASH, __u64, struct unwind_page, MAX_UNWIND_PAGES);
MAP(waits, BPF_MAP_TYPE_HASH, __u64, struct wait_entry, 1);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

const volatile struct settings settings;

/*
 * All of .bss, so that user space finds `shared` at its start. Every CPU and source writes these tables without a
 * lock: a hint is checked before it is used, and the rest are single words.
 */
struct {
	struct shared shared;
	struct thread_hint thread_hints[THREAD_HINTS];
	__u64 sent_code[SENT_CODE_BUCKETS][SENT_CODE_WAYS];
	struct wait_entry no_wait; /* zeros, which would take much of the stack */
} globals;

#define this_cpu(map) ((typeof((map).value))bpf_map_lookup_elem(&(map), &(__u32){ 0 }))

/* Not atomic. Only a tick can interrupt another program that counts, and it has counters of its own. */
#define count(counter)                                          \
	do {                                                    \
		struct cpu_counters *all_ = this_cpu(counters); \
		if (all_)                                       \
			all_->counter++;                        \
	} while (0)

static __always_inline __u32 slot_of(enum sample_source source)
{
	return settings.first_slot[source] + bpf_get_smp_processor_id();
}

static __always_inline struct scratch *scratch_at(__u32 slot)
{
	return bpf_map_lookup_elem(&scratch_slots, &slot);
}
