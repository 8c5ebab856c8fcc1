/*
 * Counts samples by raw stack, so that each is named and merged only once. The leaf of each of a sample's
 * three stacks changes far more often than its callers, so the callers are stored apart and shared. A zeroed
 * tally is empty.
 */
#pragma once

#include "base/intern.h"
#include "records.h"

/*
 * Frames are leaf first. Unlike in a record, a Python frame's `anchor` is 0, ANCHOR_UNPLACED, or one more
 * than the index of the native frame that runs it.
 */
struct raw_stack {
	uint32_t process; /* in the profile */
	uint32_t thread; /* in the thread table */
	uint16_t flags; /* enum sample_flags */
	uint8_t python_status, native_status; /* enum walk_status */
	uint16_t kernel_count, python_count, native_count;
	__u64 kernel[MAX_KERNEL_FRAMES];
	struct python_frame python[MAX_PYTHON_FRAMES];
	__u64 native[MAX_NATIVE_FRAMES]; /* code addresses */
};

#define ANCHOR_UNPLACED UINT32_MAX

struct weight {
	uint64_t samples, nanoseconds;
};

struct tally {
	struct intern kernel, python, native;
	struct intern stacks;
};

int tally_add(struct tally *tally, const struct raw_stack *stack, struct weight weight);
void tally_clear(struct tally *tally);
size_t tally_bytes(const struct tally *tally);

static inline uint32_t tally_count(const struct tally *tally)
{
	return intern_count(&tally->stacks);
}

struct weight tally_get(const struct tally *tally, uint32_t index, struct raw_stack *ret);

typedef ARRAY(uint64_t) address_set;

/* The code addresses and the kernel addresses in all stacks, each sorted and distinct. */
int tally_addresses(const struct tally *tally, address_set *native, address_set *kernel);
