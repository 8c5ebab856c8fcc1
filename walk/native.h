/* Unwinds the native stack by rules, from the sample's registers. It can stop for a rule and be resumed. */
#pragma once

#include "walk/walker.h"

/* How far below a wanted slot the window starts: a frame's other slots lie just below its return address. */
#define WINDOW_LEAD 64
/* A frame pointer farther than this from the stack pointer is taken to be some other value. */
#define MAX_GUESSED_FRAME (1 << 20)

WALK_ROUTINE int move_window(__u32 slot, __u64 address)
{
	struct walker *walker = walker_at(slot);
	__u64 lead = address % MIN_PAGE_SIZE, size;

	if (lead > WINDOW_LEAD)
		lead = WINDOW_LEAD;
	size = rest_of_page(address - lead);
	return walker && fetch_window(walker, address - lead, size < WINDOW_SIZE ? size : WINDOW_SIZE);
}

/* The word on the stack at `address`, or 0. */
WALK_INLINE __u64 stack_word(struct walker *walker, __u32 slot, __u64 address)
{
	if (address - walker->window_start >= walker->window_size && !move_window(slot, address))
		return 0;
	return load_word(walker, REGION_WINDOW + address - walker->window_start);
}

WALK_INLINE __u64 stack_slot(struct walker *walker, __u32 slot, __u64 origin, __s16 index)
{
	return stack_word(walker, slot, origin + (__s64)index * UNWIND_SLOT_UNIT);
}

/* The kernel saved every register of the interrupted code, which may have been on another stack. */
WALK_INLINE int leave_signal_frame(struct walker *walker, __u32 slot, const struct unwind_rule *rule)
{
	struct registers *registers = &walker->sample.registers;
	__u64 sp = registers->sp;

	registers->sp = stack_word(walker, slot, sp + rule->cfa_offset);
	registers->pc = stack_slot(walker, slot, sp, rule->ra);
	registers->fp = stack_slot(walker, slot, sp, rule->fp);
	registers->aux = stack_slot(walker, slot, sp, rule->aux);
	registers->link = stack_slot(walker, slot, sp, rule->extra);
	walker->sample.flags |= SAMPLE_INTERRUPTED;
	return registers->pc ? WALK_MORE : WALK_FAILED;
}

/* `flags` are the rule's, apart so that the compiler can drop what an ordinary frame has no use for. */
WALK_INLINE int leave_frame(struct walker *walker, __u32 slot, const struct unwind_rule *rule, __u64 flags)
{
	struct registers *registers = &walker->sample.registers;
	__u64 cfa = rule->base == UNWIND_SP ? registers->sp :
		    rule->base == UNWIND_FP ? registers->fp :
					      registers->aux;
	__u64 origin, pc;

	cfa += rule->cfa_offset;
	if (flags & UNWIND_INDIRECT)
		cfa = stack_word(walker, slot, cfa) + rule->extra;
	/* Only a function that still has its return address in a register can have no frame at all. */
	if (cfa < registers->sp || (cfa == registers->sp && rule->ra) || cfa % UNWIND_SLOT_UNIT)
		return WALK_FAILED;
	if (flags & UNWIND_GUESS && cfa - registers->sp > MAX_GUESSED_FRAME)
		return WALK_FAILED;

	pc = (rule->ra ? stack_slot(walker, slot, cfa, rule->ra) : registers->link) &
	     walker->target.return_mask;
	if (!pc)
		return WALK_FAILED;

	origin = flags & UNWIND_SLOTS_FROM_FP ? registers->fp : cfa;
	if (rule->aux)
		registers->aux = stack_slot(walker, slot, origin, rule->aux);
	if (rule->fp || flags & UNWIND_SLOTS_FROM_FP)
		registers->fp = stack_slot(walker, slot, origin, rule->fp);
	registers->pc = pc;
	registers->sp = cfa;
	registers->link = 0;
	walker->sample.flags &= ~SAMPLE_INTERRUPTED;
	return WALK_MORE;
}

WALK_INLINE struct known_rule *known_rule(struct walker *walker, __u64 key)
{
	return &walker->rules[hash_index(key, KNOWN_RULE_BITS)];
}

WALK_ROUTINE int leave_unusual_frame(__u32 slot, __u64 key)
{
	struct walker *walker = walker_at(slot);
	const struct unwind_rule *rule;

	if (!walker)
		return WALK_FAILED;
	rule = &known_rule(walker, key)->rule;

	if (rule->base == UNWIND_ROOT)
		return WALK_COMPLETE;
	if (rule->base == UNWIND_STOP)
		return WALK_FAILED;
	if (rule->flags & UNWIND_SIGNAL)
		return leave_signal_frame(walker, slot, rule);
	return leave_frame(walker, slot, rule, rule->flags);
}

WALK_INLINE int native_step(struct walker *walker, __u32 slot)
{
	struct sample_record *sample = &walker->sample;
	/* A call may be its function's last instruction, so a return address is looked up one byte back. */
	__u64 pc = sample->registers.pc - 1 + (sample->flags & SAMPLE_INTERRUPTED) / SAMPLE_INTERRUPTED;
	__u64 key = pc ^ walker->target.space_digest;
	struct known_rule *known = known_rule(walker, key);
	struct native_frame *frame;

	if (sample->native_count >= MAX_NATIVE_FRAMES)
		return WALK_TRUNCATED;
	if (known->key != key) {
		int status = walk_find_rule(slot, pc);

		if (status != WALK_MORE)
			return status;
		*known = walker->found;
		known->key = key;
	}

	frame = (struct native_frame *)add_frame(walker);
	if (!frame)
		return WALK_TRUNCATED;
	*frame = (struct native_frame){ known->code, sample->registers.sp };
	sample->native_count++;

	if (known->rule.base < UNWIND_SP || known->rule.flags)
		return leave_unusual_frame(slot, key);
	return leave_frame(walker, slot, &known->rule, 0);
}

WALK_REPEAT(native_steps, native_step(walker, slot), 32)
WALK_REPEAT(native_walk, native_steps(slot), MAX_NATIVE_FRAMES / 32 + 1)

WALK_INLINE void walk_native(struct walker *walker, __u32 slot)
{
	walker->window_size = 0;
	walker->sample.native_status = native_walk(slot);
}
