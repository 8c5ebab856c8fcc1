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

static __always_inline __u64 ring_fill(void)
{
	return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) * 8 / settings.ring_size;
}

static __always_inline bool send(void *record, __u64 size, bool wake)
{
	return bpf_ringbuf_output(&ring, record, size, wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) == 0;
}

static __always_inline void send_event(void *record, __u64 size, bool wake)
{
	if (!send(record, size, wake || ring_fill() >= FILL_WAKE))
		count(events_lost);
}

static __always_inline bool send_sample(struct cpu *cpu, __u64 size)
{
	__u64 now = cpu->walker.sample.header.time, fill = ring_fill();
	bool wake = (cpu->urgent || fill >= FILL_WAKE) && now - cpu->last_wakeup > WAKEUP_INTERVAL_NS;

	if (wake)
		cpu->last_wakeup = now;
	pin(size);
	return fill < FILL_SAMPLES && size <= sizeof(cpu->walker.sample) + sizeof(cpu->walker.words) &&
	       send(&cpu->walker.sample, size, wake);
}
