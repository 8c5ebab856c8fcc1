/* Unwinds the native stack by rules, from the sample's registers. It can stop for a rule and be resumed. */
#pragma once

#include "walk/walker.h"

/* How far below a wanted slot the window starts: a frame's other slots lie just below its return address. */
#define WINDOW_LEAD 64
/* A frame pointer farther than this from the stack pointer is taken to be some other value. */
#define MAX_GUESSED_FRAME (1 << 20)

/* The word on the stack at `address`, or 0. */
WALK_INLINE __u64 stack_word(struct walker *walker, __u64 address)
{
	if (!in_window(walker, address, walker->target.word_size)) {
		__u64 lead = address % MIN_PAGE_SIZE, size;

		if (lead > WINDOW_LEAD)
			lead = WINDOW_LEAD;
		size = rest_of_page(address - lead);
		if (!fetch_window(walker, address - lead, size < WINDOW_SIZE ? size : WINDOW_SIZE))
			return 0;
	}
	return load_word(walker, REGION_WINDOW + address - walker->window_start);
}

WALK_INLINE __u64 stack_slot(struct walker *walker, __u64 origin, __s16 slot)
{
	return stack_word(walker, origin + (__s64)slot * UNWIND_SLOT_UNIT);
}

/* The kernel saved every register of the interrupted code, which may have been on another stack. */
WALK_ROUTINE int leave_signal_frame(__u32 slot)
{
	struct walker *walker = walker_at(slot);
	struct registers *registers;
	__u64 sp;

	if (!walker)
		return WALK_FAILED;
	registers = &walker->sample.registers;

	sp = registers->sp;
	registers->sp = stack_word(walker, sp + walker->rule.cfa_offset);
	registers->pc = stack_slot(walker, sp, walker->rule.ra);
	registers->fp = stack_slot(walker, sp, walker->rule.fp);
	registers->aux = stack_slot(walker, sp, walker->rule.aux);
	registers->link = stack_slot(walker, sp, walker->rule.extra);
	walker->sample.flags |= SAMPLE_INTERRUPTED;
	return registers->pc ? WALK_MORE : WALK_FAILED;
}

/* 0 if the rule gives none that makes sense. */
WALK_INLINE __u64 frame_address(struct walker *walker)
{
	const struct registers *registers = &walker->sample.registers;
	const struct unwind_rule *rule = &walker->rule;
	__u64 cfa = rule->base == UNWIND_SP ? registers->sp :
		    rule->base == UNWIND_FP ? registers->fp :
					      registers->aux;

	cfa += rule->cfa_offset;
	if (rule->flags & UNWIND_INDIRECT)
		cfa = stack_word(walker, cfa) + rule->extra;

	/* Only a function that still has its return address in a register can have no frame at all. */
	if (cfa < registers->sp || (cfa == registers->sp && rule->ra) || cfa % UNWIND_SLOT_UNIT)
		return 0;
	if (rule->flags & UNWIND_GUESS && cfa - registers->sp > MAX_GUESSED_FRAME)
		return 0;
	return cfa;
}

WALK_ROUTINE int leave_frame(__u32 slot)
{
	struct walker *walker = walker_at(slot);
	const struct unwind_rule *rule;
	struct registers *registers;
	__u64 cfa, origin, pc;

	if (!walker)
		return WALK_FAILED;
	registers = &walker->sample.registers;
	rule = &walker->rule;

	cfa = frame_address(walker);
	if (!cfa)
		return WALK_FAILED;

	pc = (rule->ra ? stack_slot(walker, cfa, rule->ra) : registers->link) & walker->target.return_mask;
	if (!pc)
		return WALK_FAILED;

	origin = rule->flags & UNWIND_SLOTS_FROM_FP ? registers->fp : cfa;
	if (rule->aux)
		registers->aux = stack_slot(walker, origin, rule->aux);
	if (rule->fp || rule->flags & UNWIND_SLOTS_FROM_FP)
		registers->fp = stack_slot(walker, origin, rule->fp);
	registers->pc = pc;
	registers->sp = cfa;
	registers->link = 0;
	walker->sample.flags &= ~SAMPLE_INTERRUPTED;
	return WALK_MORE;
}

WALK_ROUTINE int native_step(__u32 slot)
{
	struct walker *walker = walker_at(slot);
	struct sample_record *sample;
	struct native_frame *frame;
	int status;

	if (!walker)
		return WALK_FAILED;
	sample = &walker->sample;
	if (sample->native_count >= MAX_NATIVE_FRAMES)
		return WALK_TRUNCATED;

	/* A call may be its function's last instruction, so a return address is looked up one byte back. */
	status = walk_find_rule(slot, sample->registers.pc - !(sample->flags & SAMPLE_INTERRUPTED));
	if (status != WALK_MORE)
		return status;

	frame = (struct native_frame *)add_frame(walker);
	if (!frame)
		return WALK_TRUNCATED;
	frame->code = walker->rule_code;
	frame->sp = sample->registers.sp;
	sample->native_count++;

	if (walker->rule.base == UNWIND_ROOT)
		return WALK_COMPLETE;
	if (walker->rule.base == UNWIND_STOP)
		return WALK_FAILED;
	return walker->rule.flags & UNWIND_SIGNAL ? leave_signal_frame(slot) : leave_frame(slot);
}

WALK_REPEAT(native_steps, native_step, 32)
WALK_REPEAT(native_walk, native_steps, MAX_NATIVE_FRAMES / 32 + 1)

WALK_INLINE void walk_native(struct walker *walker, __u32 slot)
{
	walker->window_size = 0;
	walker->sample.native_status = native_walk(slot);
}
