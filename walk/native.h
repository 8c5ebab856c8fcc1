/*
 * Unwinds the native stack by rules, from the sample's registers. It can stop for a rule and be resumed.
 * Where a frame cannot be left, it notes a gap and goes on from the next anchor of the sample's Python frames.
 */
#pragma once

#include "walk/stack_window.h"

/* A frame pointer farther than this from the stack pointer is taken to be some other value. */
#define MAX_GUESSED_FRAME (1 << 20)
/* An anchor has only the low half of its address. One farther away than this is on another stack. */
#define MAX_ANCHOR_DISTANCE (8 << 20)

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
	/* A call through a null pointer is interrupted at address 0. */
	return registers->sp ? WALK_MORE : WALK_FAILED;
}

/* `flags` are the rule's, apart so that the compiler can drop what an ordinary frame has no use for. */
WALK_INLINE int leave_frame(struct walker *walker, __u32 slot, const struct unwind_rule *rule, __u64 flags)
{
	struct registers *registers = &walker->sample.registers;
	__u64 cfa = rule->base == UNWIND_SP ? registers->sp :
		    rule->base == UNWIND_FP ? registers->fp :
					      registers->aux;
	__u64 origin, pc;

	if (flags & UNWIND_FROM_REGISTER)
		cfa = walker->found_register;
	if (flags & UNWIND_INDEXED)
		cfa += 8 * walker->found_register;
	cfa += rule->cfa_offset;
	if (flags & UNWIND_INDIRECT)
		cfa = stack_word(walker, slot, cfa) + rule->extra;
	/* Only a function that still has its return address in a register can have no frame at all. */
	if ((cfa < registers->sp && !(flags & UNWIND_OTHER_STACK)) || (cfa == registers->sp && rule->ra) ||
	    cfa % UNWIND_SLOT_UNIT)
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
	return table_entry(walker, rules, key, KNOWN_RULE_BITS);
}

/* A word of the sample's frames, or 0. */
WALK_INLINE __u64 frame_word(const struct walker *walker, __u64 index)
{
	pin(index);
	return index < SAMPLE_FRAME_WORDS ? walker->words[index] : 0;
}

WALK_INLINE __u32 anchor_of(const struct walker *walker, __u64 python_frame)
{
	return frame_word(walker, walker->sample.kernel_count + 2 * python_frame + 1) >> 32;
}

WALK_INLINE bool is_above_python(const struct walker *walker)
{
	const struct sample_record *sample = &walker->sample;
	__u32 anchor = anchor_of(walker, sample->python_count - 1);

	return sample->python_count && sample->python_status == WALK_COMPLETE && anchor &&
	       anchor % UNWIND_SLOT_UNIT == 0 &&
	       (__u32)sample->registers.sp - anchor - 1 < MAX_ANCHOR_DISTANCE;
}

/* A callee that has pushed nothing has saved no register, and so cannot have changed one that is in use. */
WALK_INLINE bool has_all_registers(const struct walker *walker)
{
	const struct sample_record *sample = &walker->sample;

	return sample->native_count == 1 ||
	       (sample->native_count == 2 &&
		sample->registers.sp - frame_word(walker, walker->used - 3) <= walker->target.word_size);
}

WALK_ROUTINE int leave_unusual_frame(__u32 slot, __u64 key)
{
	struct walker *walker = walker_at(slot);
	const struct unwind_rule *rule;

	if (!walker)
		return WALK_FAILED;
	rule = &known_rule(walker, key)->rule;

	/* Python frames prove that there are callers. */
	if (rule->base == UNWIND_ROOT && rule->flags & UNWIND_OTHER_STACK && walker->sample.python_count)
		return WALK_FAILED;
	if (rule->base == UNWIND_ROOT || (rule->flags & UNWIND_GREENLET && is_above_python(walker)))
		return WALK_COMPLETE;
	if (rule->base == UNWIND_STOP)
		return WALK_FAILED;
	if (rule->flags & UNWIND_SIGNAL)
		return leave_signal_frame(walker, slot, rule);
	if (rule->flags & (UNWIND_FROM_REGISTER | UNWIND_INDEXED) &&
	    !(has_all_registers(walker) && walk_find_register(slot, rule->number)))
		return WALK_FAILED;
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
		/* Generated code may be replaced, so its rule is asked for each time. */
		known->key = known->code & CODE_GENERATED ? 0 : key;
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

WALK_INLINE __u32 distance_to_anchor(const struct walker *walker)
{
	return anchor_of(walker, walker->next_anchor) - (__u32)walker->sample.registers.sp;
}

WALK_INLINE int anchor_step(struct walker *walker)
{
	__u32 distance = distance_to_anchor(walker);

	if (walker->next_anchor >= walker->sample.python_count)
		return WALK_FAILED;
	/* A run that ends nowhere has an odd anchor. */
	if (anchor_of(walker, walker->next_anchor) && distance % UNWIND_SLOT_UNIT == 0 &&
	    distance < MAX_ANCHOR_DISTANCE)
		return WALK_COMPLETE;
	walker->next_anchor++;
	return WALK_MORE;
}

/* Moves `next_anchor` on to a Python frame whose anchor lies above the stack pointer. */
WALK_REPEAT(anchor_steps, anchor_step(walker), 16)
WALK_REPEAT(find_next_anchor, anchor_steps(slot), MAX_PYTHON_FRAMES / 16)

WALK_INLINE void add_native_frame(struct walker *walker, __u64 code, __u64 sp)
{
	struct native_frame *frame = (struct native_frame *)add_frame(walker);

	if (frame) {
		*frame = (struct native_frame){ code, sp };
		walker->sample.native_count++;
	}
}

/* Adds a gap, and the frame of the evaluation loop that holds the next anchor. */
WALK_ROUTINE int skip_to_anchor(__u32 slot)
{
	struct walker *walker = walker_at(slot);
	__u64 sp, distance;

	if (!walker || find_next_anchor(slot) != WALK_COMPLETE || !walker->sample.native_count ||
	    walker->sample.native_count > MAX_NATIVE_FRAMES - 2 || !walk_find_anchor_rule(slot) ||
	    walker->found.rule.base != UNWIND_SP)
		return WALK_FAILED;

	sp = walker->sample.registers.sp;
	distance = distance_to_anchor(walker);
	walker->sample.registers.sp += distance;
	if (leave_frame(walker, slot, &walker->found.rule, 0) != WALK_MORE) {
		walker->sample.registers.sp = sp;
		return WALK_FAILED;
	}
	add_native_frame(walker, CODE_GAP, sp);
	add_native_frame(walker, walker->found.code, sp + distance);
	return WALK_MORE;
}

WALK_REPEAT(native_steps, native_step(walker, slot), 32)

WALK_INLINE int native_stretch(__u32 slot)
{
	int status = native_steps(slot);

	return status == WALK_FAILED ? skip_to_anchor(slot) : status;
}

/* Each gap takes one turn, so a stack with dozens of them is cut short. */
WALK_REPEAT(native_walk, native_stretch(slot), MAX_NATIVE_FRAMES / 32 + 1)

WALK_INLINE void walk_native(struct walker *walker, __u32 slot)
{
	int status;

	walker->next_anchor = 0;
	status = native_walk(slot);
	walker->sample.native_status = status == WALK_MORE ? WALK_TRUNCATED : status;
}
