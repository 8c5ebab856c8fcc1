/*
 * Runs recipes, a step at a time: see include/recipes.h.
 *
 * Where memory cannot be read, nobody knows how an alternative would have come out. A later one might then give
 * something that is not true, so the result is given up.
 */
#pragma once

#include "walk/generators.h"
#include "walk/read_values.h"
#include "walk/variables.h"

#define MAX_LABEL_STEPS 512
/* How many alternatives one step may pass over. */
#define MAX_SKIPPED 16

#define RESULT_BIT(result) (1ULL << (result) % MAX_RECIPE_RESULTS)

/* `wanted` and `patterns` are sets of bits. The values go after what the sample has now. */
WALK_INLINE void begin_run(struct walker *walker, __u64 wanted, __u64 patterns)
{
	struct recipe_run *run = &walker->run;

	run->wanted = wanted;
	run->patterns = patterns;
	run->product = run->searched = run->match = 0;
	run->first_value = walker->used;
	run->value_limit = walker->used + MAX_VALUE_WORDS;
	run->alternative = run->reading = run->end_reading = run->step = run->end_step = 0;
	run->frame.rank = 0;
	run->frame.is_callback = false;
}

WALK_INLINE const struct alternative *alternative_in_hand(const struct walker *walker)
{
	return &walk_recipes()->alternatives[walker->run.alternative % MAX_ALTERNATIVES];
}

WALK_INLINE const struct recipe_reading *reading_in_hand(const struct walker *walker)
{
	return &walk_recipes()->readings[walker->run.reading % MAX_READINGS];
}

/* Opens what an object stands for. */
WALK_INLINE __u64 settle(struct walker *walker, __u32 slot, __u64 object)
{
	__u32 kind = open_object(slot, object, SMALL_OBJECT);

	if (kind == KIND_CELL) {
		object = member(walker, 0);
		kind = open_object(slot, object, SMALL_OBJECT);
	}
	if (kind == KIND_CONTEXT_VARIABLE || kind == KIND_OLD_CONTEXT_VARIABLE) {
		object = find_context_value(slot);
		kind = open_object(slot, object, SMALL_OBJECT);
	}

	if (!object || kind == KIND_NONE || kind == KIND_ELLIPSIS)
		return MISSING;
	return kind == KIND_UNREADABLE ? UNREADABLE : object;
}

WALK_INLINE __u64 find_held_item(struct walker *walker, __u32 slot)
{
	if (!has_flag(walker, TYPE_STR))
		return MISSING;

	walker->reader.length = load_word(walker, REGION_OBJECT + walker->target.layout.str_length);
	walker->reader.hash = load_word(walker, REGION_OBJECT + walker->target.layout.str_length +
							walker->target.word_size);
	return open_object(slot, walker->run.held, SMALL_OBJECT) == KIND_UNREADABLE ? UNREADABLE :
										      find_item(walker, slot);
}

/* Makes the open generator's frame the scope. */
WALK_INLINE __u64 enter_generator(struct walker *walker, __u32 slot)
{
	struct noted_frame *scope = &walker->run.scope;
	const struct known_object *known;
	int state = state_of_generator(slot);

	if (state == TASK_FINISHED)
		return MISSING;
	known = state == TASK_OPAQUE ? 0 : code_of_generator(walker, slot, &scope->code);
	if (!known)
		return UNREADABLE;

	scope->code_id = known->id;
	scope->is_callback = false;
	return scope->address = frame_of_generator(walker);
}

WALK_INLINE __u64 follow_attribute(struct walker *walker, __u32 slot, __u32 name)
{
	__u64 frame;

	/* From 3.12 the interpreter's own types keep their dicts elsewhere. */
	if (walker->reader.type.kind == KIND_METHOD && name == NAME_SELF)
		return member(walker, 1);
	if (!is_generator(walker->reader.type.kind))
		return find_attribute(slot);

	frame = enter_generator(walker, slot);
	return is_object(frame) ? find_variable(slot) : frame;
}

/* What a step gives that must be taken again. No object has such an address. */
#define SEARCH_GOES_ON 2ULL

/* Looks at one more item, so that a search counts against the steps of the sample. */
WALK_INLINE __u64 search_held(struct walker *walker, __u32 slot, __u32 name)
{
	struct recipe_run *run = &walker->run;
	__u64 item, value;

	if (open_object(slot, run->held, SMALL_OBJECT) == KIND_UNREADABLE)
		return UNREADABLE;
	if (member(walker, 0) > MAX_SEARCHED_ITEMS)
		return MISSING;

	item = find_index(walker, (__s64)run->searched++);
	if (item == MISSING)
		return run->match;
	if (open_object(slot, item, SMALL_OBJECT) == KIND_UNREADABLE || !look_for_name(slot, name))
		return UNREADABLE;

	value = find_attribute(slot);
	if (value != run->object)
		return value == UNREADABLE ? UNREADABLE : SEARCH_GOES_ON;
	if (run->match)
		return MISSING;
	run->match = item;
	return SEARCH_GOES_ON;
}

WALK_INLINE __u64 follow_step(struct walker *walker, __u32 slot, const struct recipe_step *step)
{
	if (step->kind == STEP_SEARCH)
		return search_held(walker, slot, step->operand);
	if (step->kind > STEP_VARIABLE &&
	    open_object(slot, walker->run.object, SMALL_OBJECT) == KIND_UNREADABLE)
		return UNREADABLE;
	if (step->kind <= STEP_ITEM && !look_for_name(slot, step->operand))
		return UNREADABLE;

	switch (step->kind) {
	case STEP_MODULE:
		return find_module(walker, slot);
	case STEP_VARIABLE:
		return find_variable(slot);
	case STEP_ATTRIBUTE:
	case STEP_BARE_ATTRIBUTE:
		return follow_attribute(walker, slot, step->operand);
	case STEP_ITEM:
		return find_item(walker, slot);
	case STEP_INDEX:
		if (walker->reader.type.kind == KIND_DEQUE && !step->operand)
			return find_first_item(walker);
		return find_index(walker, (__s8)step->operand);
	default:
		return find_held_item(walker, slot);
	}
}

/* Paths often begin alike, so where each step has led is kept for the rest of the walk. */
WALK_INLINE __u64 step_key(const struct walker *walker, const struct recipe_step *step)
{
	const struct recipe_run *run = &walker->run;
	__u64 from = step->kind == STEP_MODULE	 ? 0 :
		     step->kind == STEP_VARIABLE ? run->scope.address :
						   run->object;

	return mix(mix(from ^ run->salt, step->kind << 8 | step->operand),
		   step->kind >= STEP_HELD_ITEM ? run->held : 0);
}

WALK_ROUTINE int take_step(__u32 slot)
{
	struct walker *walker = walker_at(slot);
	const struct recipe_step *step;
	struct fact *known;
	__u64 key;

	if (!walker)
		return WALK_FAILED;

	step = &walk_recipes()->steps[walker->run.step++ % MAX_RECIPE_STEPS];
	if (step->kind == STEP_HOLD) {
		walker->run.held = walker->run.object;
		return WALK_MORE;
	}

	key = step_key(walker, step);
	known = table_entry(walker, caches.steps, key, KNOWN_STEP_BITS);
	if (known->key != key) {
		__u64 object = follow_step(walker, slot, step);

		if (object == SEARCH_GOES_ON && walker->run.searched) {
			walker->run.step--;
			return WALK_MORE;
		}
		walker->run.searched = walker->run.match = 0;
		known->key = key;
		known->value = step->kind == STEP_BARE_ATTRIBUTE ? object : settle(walker, slot, object);
	}

	walker->run.object = known->value;
	if (!is_object(known->value))
		walker->run.step = walker->run.end_step;
	return WALK_MORE;
}

/* Makes the next frame of the pattern beyond that rank the scope of the recipes' run, if there is one. */
WALK_ROUTINE int find_noted_frame(__u32 slot, __u32 pattern, __u32 rank)
{
	struct walker *walker = walker_at(slot);

	if (!walker)
		return false;

	walker->run.scope.rank = ~0U;
	KEEP_LOOP
	for (__u32 i = 0; i < MAX_NOTED_FRAMES && i < walker->notes.count; i++) {
		const struct noted_frame *frame = &walker->caches.noted[opaque(i) % MAX_NOTED_FRAMES];

		if (frame->pattern == pattern && frame->rank > rank && frame->rank < walker->run.scope.rank)
			walker->run.scope = *frame;
	}
	return walker->run.scope.rank != ~0U;
}

WALK_INLINE void begin_path(struct walker *walker)
{
	walker->run.step = reading_in_hand(walker)->first_step;
	walker->run.end_step = walker->run.step + reading_in_hand(walker)->step_count;
}

/* Unless every frame is known, neither is every value. */
WALK_INLINE bool knows_all_frames(const struct walker *walker)
{
	return walker->notes.count <= MAX_NOTED_FRAMES && !walker->notes.incomplete;
}

WALK_INLINE void begin_reading(struct walker *walker)
{
	struct recipe_run *run = &walker->run;

	run->scope = run->frame;
	if (reading_in_hand(walker)->kind < READ_EACH) {
		begin_path(walker);
		return;
	}

	if (walk_recipes()->readings[(run->reading - 1) % MAX_READINGS].kind != READ_UNTIL)
		run->end_rank = ~0U;
	/* It starts as if the alternative's own frame had no value. */
	run->object = knows_all_frames(walker) ? MISSING : UNREADABLE;
}

/* Begins the next try of an alternative: on another frame, or another alternative. */
WALK_ROUTINE int next_try(__u32 slot)
{
	struct walker *walker = walker_at(slot);
	const struct alternative *alternative;
	struct recipe_run *run;

	if (!walker)
		return WALK_FAILED;
	run = &walker->run;

	KEEP_LOOP
	for (int i = 0;; i++, run->alternative++, run->frame.rank = 0) {
		pin(run);
		if (i == MAX_SKIPPED)
			return WALK_MORE;
		if (!run->wanted || run->alternative >= walk_recipes()->alternative_count) {
			run->wanted = 0;
			return WALK_COMPLETE;
		}

		alternative = alternative_in_hand(walker);
		if (!(run->wanted & RESULT_BIT(alternative->result)) ||
		    !(run->patterns >> alternative->pattern % (MAX_FRAME_PATTERNS + 1) & 1))
			continue;
		if (alternative->pattern == NO_PATTERN || run->frame.is_callback) {
			if (!run->frame.rank++)
				break;
		} else if (find_noted_frame(slot, alternative->pattern, run->frame.rank)) {
			run->frame = run->scope;
			break;
		}
	}

	run->reading = alternative->first_reading;
	run->end_reading = run->reading + alternative->reading_count;
	begin_reading(walker);
	return WALK_MORE;
}

enum outcome {
	OUTCOME_MET,
	OUTCOME_NOT_MET,
	OUTCOME_UNKNOWN,
};

/* Judges the object at the end of the path, and adds its value. */
WALK_INLINE enum outcome end_path(struct walker *walker, __u32 slot)
{
	__u32 kind = reading_in_hand(walker)->kind;
	bool found = is_object(walker->run.object), copied = false;

	if (walker->run.object == UNREADABLE)
		return OUTCOME_UNKNOWN;
	if (kind == READ_UNTIL) {
		walker->run.end_rank = found ? walker->run.scope.rank : ~0U;
		return OUTCOME_MET;
	}
	/* What leads to a waiter is not sent. */
	if (alternative_in_hand(walker)->result < RESULT_FIRST_LABEL)
		return found == (kind != READ_ABSENT) ? OUTCOME_MET : OUTCOME_NOT_MET;

	if (found && kind != READ_PRESENT && kind != READ_ABSENT) {
		if (open_object(slot, walker->run.object, SMALL_OBJECT) == KIND_UNREADABLE)
			return OUTCOME_UNKNOWN;
		found = copied = is_value(walker);
	}

	if (found ? kind == READ_ABSENT : kind == READ_VALUE || kind == READ_PRESENT)
		return OUTCOME_NOT_MET;
	return (kind == READ_EACH && !found) || add_value(slot, copied) ? OUTCOME_MET : OUTCOME_UNKNOWN;
}

/* What follows the end of a path. */
WALK_ROUTINE int end_reading(__u32 slot)
{
	struct walker *walker = walker_at(slot);
	struct recipe_run *run;
	enum outcome outcome;

	if (!walker)
		return WALK_FAILED;
	run = &walker->run;

	outcome = end_path(walker, slot);
	if (outcome != OUTCOME_MET) {
		walker->used = run->first_value;
		run->reading = run->end_reading;
	} else if (reading_in_hand(walker)->kind >= READ_EACH &&
		   find_noted_frame(slot, reading_in_hand(walker)->pattern, run->scope.rank) &&
		   run->scope.rank < run->end_rank) {
		begin_path(walker);
		return WALK_MORE;
	} else if (++run->reading < run->end_reading) {
		begin_reading(walker);
		return WALK_MORE;
	} else {
		run->product = run->object;
		run->first_value = walker->used;
	}

	if (outcome != OUTCOME_NOT_MET)
		run->wanted &= ~RESULT_BIT(alternative_in_hand(walker)->result);
	return WALK_MORE;
}

/* WALK_COMPLETE at the end of the run, when `wanted` is 0. */
WALK_INLINE int recipe_step(const struct walker *walker, __u32 slot)
{
	if (walker->run.step < walker->run.end_step)
		return take_step(slot);
	return walker->run.reading < walker->run.end_reading ? end_reading(slot) : next_try(slot);
}

WALK_REPEAT(label_steps, recipe_step(walker, slot), 32)

/* Adds the values of all labels, but for those in the set `left_out`. */
WALK_INLINE void read_labels(struct walker *walker, __u32 slot, __u64 left_out)
{
	__u64 start = walker->used;

	begin_run(walker, -RESULT_BIT(RESULT_FIRST_LABEL) & ~left_out,
		  walker->notes.patterns | 1ULL << NO_PATTERN);
	WALK_AGAIN(label_steps, slot, MAX_LABEL_STEPS / 32);
	/* If the steps ran out, an alternative is half done. */
	walker->used = walker->run.first_value;
	walker->sample.value_words = walker->used - start;
}
