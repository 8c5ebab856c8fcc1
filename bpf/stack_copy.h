/* Where the kernel lacks an unwind rule, the sample carries a copy of the stack for user space to finish. */
#pragma once

#include "walk_host.h"

/* Stack copies may take 16 MB a second on each CPU, and a quarter of a second's worth at once. */
#define COPY_NS_PER_BYTE 64
#define COPY_BURST_NS 250000000

/* Appends a stretch of the stack that ends with a page. */
WALK_ROUTINE int copy_stack_page(__u32 slot)
{
	struct walker *walker = walker_at(slot);
	struct sample_record *sample;
	__u64 address, size, used;

	if (!walker)
		return WALK_FAILED;
	sample = &walker->sample;

	address = sample->registers.sp - sample->stack_lead + sample->stack_size;
	size = rest_of_page(address);
	/* Any thread but the first has a stack that ends at its thread pointer, before other memory. */
	if (sample->thread_pointer > sample->registers.sp && address > sample->thread_pointer)
		return WALK_COMPLETE;
	if (sample->stack_size + size > MAX_STACK_COPY)
		return WALK_TRUNCATED;

	used = walker->used * 8 + sample->stack_size;
	pin(used);
	pin(size);
	if (used > sizeof(walker->words) - MIN_PAGE_SIZE || size > MIN_PAGE_SIZE)
		return WALK_TRUNCATED;

	/* A large frame may have pages that were never touched. The failed read leaves zeros. */
	if (!walk_read((__u8 *)walker->words + used, size, address) && sample->stack_size > MIN_PAGE_SIZE &&
	    !walk_read(walker->memory, 4, address + size) &&
	    !walk_read(walker->memory, 4, address + 4 * MIN_PAGE_SIZE))
		return WALK_COMPLETE;
	sample->stack_size += size;
	return WALK_MORE;
}

WALK_REPEAT(copy_stack_pages, copy_stack_page(slot), MAX_STACK_COPY / MIN_PAGE_SIZE + 1)

WALK_ROUTINE int copy_registers(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	__u64 used;

	if (!scratch)
		return false;
	used = scratch->walker.used;
	pin(used);
	if (used > SAMPLE_FRAME_WORDS)
		return false;

#pragma unroll
	for (__u64 number = 0; number < COPIED_REGISTERS; number++)
		(&scratch->walker.words[used])[number] = arch_register(&scratch->saved, number);
	scratch->walker.sample.stack_size = COPIED_REGISTERS * 8;
	return true;
}

/* Makes the copy if that can be afforded. User space loads the missing rule either way. */
static __always_inline void copy_stack(struct scratch *scratch, __u32 slot)
{
	struct sample_record *sample = &scratch->walker.sample;
	struct cpu_budgets *budgets = this_cpu(cpu_budgets);
	__u64 now = sample->header.time;

	scratch->urgent = true;
	if (!budgets || budgets->copies_paid_until > now + COPY_BURST_NS || ring_fill() >= FILL_STACK_COPIES)
		return;

	sample->stack_lead = COPIED_REGISTERS * 8 + STACK_RED_ZONE + sample->registers.sp % 8;
	if (copy_registers(slot))
		copy_stack_pages(slot);
	if (budgets->copies_paid_until < now)
		budgets->copies_paid_until = now;
	budgets->copies_paid_until += (__u64)sample->stack_size * COPY_NS_PER_BYTE;
}
