/*
 * Counts samples by raw stack and label set, so that each is named only once. The leaf of each of a sample's
 * three stacks changes far more often than its callers, so the callers are stored apart and shared. A zeroed
 * tally is empty.
 */
#pragma once

#include "profile/label_sets.h"
#include "records.h"

/* The `thread` of a sample if threads are not kept apart, or of a lost one that could be any of its process's. */
#define UNKNOWN_THREAD UINT32_MAX

/* What a sample has in the place of frames. */
enum stack_marker {
	STACK_HAS_FRAMES,
	STACK_LOST,
	STACK_BEFORE, /* memory that was there already */
	STACK_NO_FAULT, /* memory that came without a page fault */
};

/* What tells samples apart, besides their frames. */
struct stack_attributes {
	uint32_t process, thread; /* in the batch */
	uint32_t labels; /* in the tally's label sets */
	uint16_t flags; /* enum sample_flags */
	uint16_t source; /* enum sample_source */
	uint8_t python_status, native_status; /* enum walk_status */
	uint16_t marker; /* enum stack_marker */
};

/*
 * Frames are leaf first. Unlike in a record, a Python frame's `anchor` is 0, ANCHOR_UNPLACED, or one more
 * than the index of the native frame that runs it. The task frames follow the Python frames, as in a record, and
 * the anchor of the first is the record's `task_depth`.
 */
struct raw_stack {
	struct stack_attributes attributes;
	uint16_t kernel_count, python_count, task_count, native_count;
	__u64 kernel[MAX_KERNEL_FRAMES];
	struct python_frame python[MAX_PYTHON_FRAMES + MAX_TASK_FRAMES];
	__u64 native[MAX_NATIVE_FRAMES]; /* code addresses */
};

#define ANCHOR_UNPLACED UINT32_MAX
/* A code address that stands for any signal trampoline. No module has the number 0. */
#define CODE_SIGNAL 1

enum stack_part {
	PART_KERNEL,
	PART_PYTHON,
	PART_NATIVE,
	STACK_PARTS,
};

struct weight {
	uint64_t samples;
	uint64_t value; /* in the unit of the stack's source */
};

struct tally {
	struct intern callers[STACK_PARTS];
	struct intern stacks;
	struct label_sets labels;
};

int tally_add(struct tally *tally, const struct raw_stack *stack, struct weight weight);
/* The same, for a caller that needs the index. */
int tally_put(struct tally *tally, const struct raw_stack *stack, struct weight weight, uint32_t *ret_index);
void tally_clear(struct tally *tally);
size_t tally_bytes(const struct tally *tally);

static inline uint32_t tally_count(const struct tally *tally)
{
	return intern_count(&tally->stacks);
}

struct weight tally_get(const struct tally *tally, uint32_t index, struct raw_stack *ret);

typedef ARRAY(uint64_t) address_set;

/* The kernel addresses, code ids or code addresses in all stacks, sorted and distinct. */
int tally_list(const struct tally *tally, enum stack_part part, address_set *out);
