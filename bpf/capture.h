/* Takes one sample of the current task: its kernel, Python and native stacks. */
#pragma once

#include "task.h"
#include "walk_host.h"

/* Stack copies may take 16 MB a second on each CPU, and an eighth of a second's worth at once. */
#define COPY_NS_PER_BYTE 64
#define COPY_BURST_NS 125000000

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

/* Lets user space finish the native stack, if that can be afforded. It loads the missing rule either way. */
static __always_inline void copy_stack(struct cpu *cpu, __u32 slot)
{
	struct sample_record *sample = &cpu->walker.sample;
	__u64 now = sample->header.time;

	cpu->urgent = true;
	if (cpu->copies_paid_until < now)
		cpu->copies_paid_until = now;
	if (cpu->copies_paid_until - now > COPY_BURST_NS || ring_fill() >= FILL_STACK_COPIES)
		return;

	sample->stack_lead = STACK_RED_ZONE + sample->registers.sp % 8;
	copy_stack_pages(slot);
	cpu->copies_paid_until += (__u64)sample->stack_size * COPY_NS_PER_BYTE;
}

static __always_inline void add_kernel_stack(void *context, struct walker *walker)
{
	long size = bpf_get_stack(context, walker->words, MAX_KERNEL_FRAMES * 8, 0);

	if (size > 0)
		walker->used = walker->sample.kernel_count = (__u64)size / 8;
}

static __always_inline void add_frame_pointer_stack(void *context, struct walker *walker)
{
	__u64 used = walker->used;
	long size;

	walker->sample.flags |= SAMPLE_FRAME_POINTERS;
	walker->sample.native_status = WALK_COMPLETE;
	pin(used);
	if (used > SAMPLE_FRAME_WORDS)
		return;

	size = bpf_get_stack(context, &walker->words[used], MAX_NATIVE_FRAMES * 8, BPF_F_USER_STACK);
	if (size > 0) {
		walker->sample.native_count = (__u64)size / 8;
		walker->used += (__u64)size / 8;
	}
}

static __always_inline void add_user_stacks(void *context, struct cpu *cpu, __u32 slot,
					    const struct selection *selection)
{
	struct walker *walker = &cpu->walker;

	if (selection->config) {
		walker->target = selection->config->target;
		if (walker->target.has_python)
			walk_python(walker, slot);
	}

	if (settings.frame_pointers) {
		add_frame_pointer_stack(context, walker);
	} else if (selection->config) {
		cpu->config_image = selection->config_image;
		for (int i = 0; i < RECENT_MAPPINGS; i++)
			cpu->mappings[i].size = 0;
		walk_native(walker, slot);
	}
	if (walker->sample.native_status == WALK_NEEDS_RULE)
		copy_stack(cpu, slot);
}

/* Starts a sample, with no frames yet, of a task that is in the kernel or was interrupted. */
static __always_inline void begin_sample(struct sample_record *sample, struct task_ids ids, __u64 image,
					 __u64 now, const struct user_state *state)
{
	*sample = (struct sample_record){
		.header = { RECORD_SAMPLE, ids.pid, image, now },
		.tid = ids.tid,
		.flags = SAMPLE_INTERRUPTED,
		.python_status = WALK_COMPLETE,
		.native_status = WALK_NEEDS_RULE,
		.registers = state->registers,
		.thread_pointer = state->thread_pointer,
		.argument = state->argument,
	};
}

/* `wait_flags` is 0 for a tick of the clock. Returns whether the sample was sent. */
static __always_inline bool capture(void *context, struct task_ids ids, const struct selection *selection,
				    __u64 now, __u16 wait_flags)
{
	struct task_struct *task = settings.has_task_registers ? bpf_get_current_task_btf() : current_task();
	__u32 slot = settings.first_slot[wait_flags ? SOURCE_WAIT : SOURCE_TICK] + bpf_get_smp_processor_id();
	struct cpu *cpu = cpu_at(slot);
	struct user_state *state;
	struct walker *walker;

	if (!cpu || !read_user_state(task, &cpu->saved, &cpu->state))
		return false;
	state = &cpu->state;
	walker = &cpu->walker;
	if (ids.tid == ids.pid && (__u32)state->thread_pointer == selection->stale_thread_pointer)
		state->thread_pointer = 0;

	begin_sample(&walker->sample, ids, selection->image, now, state);
	walker->sample.flags |= wait_flags;
	walker->sample.source = wait_flags ? SOURCE_WAIT : SOURCE_TICK;
	if (wait_flags)
		walker->sample.task = bpf_get_current_task();
	walker->used = 0;
	cpu->urgent = false;
	if (settings.report_threads) {
		bpf_get_current_comm(walker->sample.name, sizeof(walker->sample.name));
		cpu->urgent = walk_thread_hint(ids.tid)->key != mix(selection->image, ids.tid) &&
			      selection->config && selection->config->target.has_python;
	}

	if (wait_flags || arch_interrupted_pc(context) != state->registers.pc)
		add_kernel_stack(context, walker);

	/* A thread that is exiting, or is one of io_uring's workers, has only its kernel stack. */
	if (walker->used && (!state->registers.sp || kernel_read(current_task(), flags) & PF_EXITING))
		walker->sample.native_status = WALK_COMPLETE;
	else
		add_user_stacks(context, cpu, slot, selection);

	return send_sample(cpu, sizeof(walker->sample) + walker->used * 8 + walker->sample.stack_size);
}
