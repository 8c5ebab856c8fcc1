#include "stacks/tally.h"

#include <string.h>

#include "base/map.h"

struct stack_key {
	__u64 kernel_leaf, native_leaf;
	struct python_frame python_leaf;
	uint32_t kernel, python, native; /* the callers */
	uint32_t process, thread;
	uint16_t flags;
	uint8_t python_status, native_status;
};

_Static_assert(sizeof(struct stack_key) == 56, "a key has no padding");

#define NO_STACK UINT32_MAX

static int split(struct intern *callers, const void *frames, size_t count, size_t frame_size, void *ret_leaf,
		 uint32_t *ret_callers)
{
	*ret_callers = NO_STACK;
	if (!count)
		return 0;

	memcpy(ret_leaf, frames, frame_size);
	return MIN(
		intern_add(callers, (const char *)frames + frame_size, (count - 1) * frame_size, ret_callers),
		0);
}

/* Returns the number of frames. */
static uint16_t join(const struct intern *callers, uint32_t id, const void *leaf, size_t frame_size,
		     void *out)
{
	if (id == NO_STACK)
		return 0;

	memcpy(out, leaf, frame_size);
	memcpy((char *)out + frame_size, intern_key(callers, id), intern_key_size(callers, id));
	return 1 + intern_key_size(callers, id) / frame_size;
}

#define SPLIT(part)                                                                                   \
	split(&tally->part, stack->part, stack->part##_count, sizeof(*stack->part), &key.part##_leaf, \
	      &key.part)
#define JOIN(part) join(&tally->part, key->part, &key->part##_leaf, sizeof(*ret->part), ret->part)

int tally_add(struct tally *tally, const struct raw_stack *stack, struct weight weight)
{
	struct stack_key key = {
		.process = stack->process,
		.thread = stack->thread,
		.flags = stack->flags,
		.python_status = stack->python_status,
		.native_status = stack->native_status,
	};
	struct weight *total;
	uint32_t id = 0;
	int r;

	tally->stacks.value_size = sizeof(*total);
	r = IN_TURN(SPLIT(kernel), SPLIT(python), SPLIT(native),
		    intern_add(&tally->stacks, &key, sizeof(key), &id));
	if (r < 0)
		return r;

	total = intern_value(&tally->stacks, id);
	total->samples += weight.samples;
	total->nanoseconds += weight.nanoseconds;
	return 0;
}

struct weight tally_get(const struct tally *tally, uint32_t index, struct raw_stack *ret)
{
	const struct stack_key *key = intern_key(&tally->stacks, index);

	ret->process = key->process;
	ret->thread = key->thread;
	ret->flags = key->flags;
	ret->python_status = key->python_status;
	ret->native_status = key->native_status;
	ret->kernel_count = JOIN(kernel);
	ret->python_count = JOIN(python);
	ret->native_count = JOIN(native);
	return *(const struct weight *)intern_value(&tally->stacks, index);
}

void tally_clear(struct tally *tally)
{
	intern_clear(&tally->kernel);
	intern_clear(&tally->python);
	intern_clear(&tally->native);
	intern_clear(&tally->stacks);
}

size_t tally_bytes(const struct tally *tally)
{
	return tally->kernel.bytes + tally->python.bytes + tally->native.bytes + tally->stacks.bytes;
}

static int note_address(struct map *seen, address_set *out, uint64_t address)
{
	return map_get(seen, address) ? 0 : map_put(seen, address, seen) ?: array_push(out, address);
}

static int compare_addresses(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static int gather(const struct tally *tally, bool kernel, address_set *out)
{
	const struct intern *callers = kernel ? &tally->kernel : &tally->native;
	_cleanup_(map_clear) struct map seen = {};
	int r = 0;

	for (uint32_t id = 0; id < intern_count(callers); id++) {
		const __u64 *frames = intern_key(callers, id);

		for (size_t i = 0; i < intern_key_size(callers, id) / sizeof(*frames) && r == 0; i++)
			r = note_address(&seen, out, frames[i]);
	}

	for (uint32_t id = 0; id < tally_count(tally) && r == 0; id++) {
		const struct stack_key *key = intern_key(&tally->stacks, id);

		if ((kernel ? key->kernel : key->native) != NO_STACK)
			r = note_address(&seen, out, kernel ? key->kernel_leaf : key->native_leaf);
	}

	array_sort(out, compare_addresses);
	return r;
}

int tally_addresses(const struct tally *tally, address_set *native, address_set *kernel)
{
	return gather(tally, false, native) ?: gather(tally, true, kernel);
}
