/*
 * Sending records. A wake-up costs the target more than a sample does, so user space is woken only when the
 * ring fills or it has something to do that cannot wait. The fuller the ring, the less is admitted, so that
 * process events are the last thing to be lost.
 */
#pragma once

#include "maps.h"

/* In eighths of the ring. */
enum fill {
	FILL_WAKE = 2,
	FILL_STACK_COPIES = 4,
	FILL_CODE = 6,
	FILL_SAMPLES = 7,
};

#define WAKEUP_INTERVAL_NS 500000
#define YOUNG_THREAD_NS 1000000000
/* Older threads wake user space for their names once in this time on each CPU, and this many times in a row. */
#define NAME_PRICE_NS 100000000ULL
#define NAME_BURST 32

static __always_inline void *current_ring(void)
{
	void *later = settings.renews_ring ? bpf_map_lookup_elem(&later_ring, &(__u32){ 0 }) : NULL;

	return later ? later : &ring;
}

static __always_inline __u64 ring_fill(void)
{
	return bpf_ringbuf_query(current_ring(), BPF_RB_AVAIL_DATA) * 8 / settings.ring_size;
}

static __always_inline bool send(void *record, __u64 size, bool wake)
{
	return bpf_ringbuf_output(current_ring(), record, size,
				  wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) == 0;
}

static __always_inline void send_event(void *record, __u64 size, bool wake)
{
	if (!send(record, size, wake || ring_fill() >= FILL_WAKE))
		count(events_lost);
}

static __always_inline bool can_afford(__u64 paid_until, __u64 now, __u64 price, __u64 burst)
{
	return paid_until < now + price * burst;
}

static __always_inline void pay(__u64 *paid_until, __u64 now, __u64 price)
{
	*paid_until = (*paid_until > now ? *paid_until : now) + price;
}

static __always_inline bool claim_wakeup(__u64 now)
{
	struct cpu_budgets *budgets = this_cpu(cpu_budgets);

	if (!budgets || now <= budgets->last_wakeup + WAKEUP_INTERVAL_NS)
		return false;
	budgets->last_wakeup = now;
	return true;
}

/* A thread's name must be read while it lives. A crowd of old threads is likely to last, and is cheaper all at once. */
static __always_inline bool is_name_urgent(const struct sample_record *sample)
{
	struct cpu_budgets *budgets = this_cpu(cpu_budgets);
	__u64 now = sample->header.time;

	if (!budgets || now < sample->thread_start + YOUNG_THREAD_NS)
		return true;
	if (!can_afford(budgets->threads_paid_until, now, NAME_PRICE_NS, NAME_BURST))
		return false;
	pay(&budgets->threads_paid_until, now, NAME_PRICE_NS);
	return true;
}

static __always_inline bool send_sample(struct scratch *scratch)
{
	struct walker *walker = &scratch->walker;
	__u64 fill = ring_fill(), size;
	bool wake = (scratch->urgent || scratch->wants_wakeup || fill >= FILL_WAKE) &&
		    claim_wakeup(walker->sample.header.time);

	size = sizeof(walker->sample) + walker->used * 8 + walker->sample.stack_size;
	pin(size);
	return fill < FILL_SAMPLES && size <= sizeof(walker->sample) + sizeof(walker->words) &&
	       send(&walker->sample, size, wake);
}
