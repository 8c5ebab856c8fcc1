#include "stacks/tally.h"

#include <string.h>

#include "base/map.h"
#include "frame_offset.h"

/* A frame of any part starts with the 64 bits that say what code it is. */
static const size_t frame_sizes[STACK_PARTS] = {
	[PART_KERNEL] = sizeof(__u64),
	[PART_PYTHON] = sizeof(struct python_frame),
	[PART_NATIVE] = sizeof(__u64),
};

struct stack_key {
	__u64 kernel_leaf, native_leaf;
	struct python_frame python_leaf;
	uint32_t callers[STACK_PARTS];
	struct stack_attributes attributes;
};

_Static_assert(sizeof(struct stack_key) == 64, "a key has no padding");

#define NO_STACK UINT32_MAX

static void *leaf_of(const struct stack_key *key, enum stack_part part)
{
	const void *leaves[] = {
		[PART_KERNEL] = &key->kernel_leaf,
		[PART_PYTHON] = &key->python_leaf,
		[PART_NATIVE] = &key->native_leaf,
	};

	return (void *)leaves[part];
}

static int split(struct tally *tally, struct stack_key *key, enum stack_part part, const void *frames,
		 size_t count)
{
	size_t size = frame_sizes[part];
	int r;

	key->callers[part] = NO_STACK;
	if (!count)
		return 0;

	memcpy(leaf_of(key, part), frames, size);
	r = intern_add(&tally->callers[part], (const char *)frames + size, (count - 1) * size,
		       &key->callers[part]);
	return MIN(r, 0);
}

/* Returns the number of frames. */
static uint16_t join(const struct tally *tally, const struct stack_key *key, enum stack_part part, void *out)
{
	const struct intern *callers = &tally->callers[part];
	uint32_t id = key->callers[part];
	size_t size = frame_sizes[part];

	if (id == NO_STACK)
		return 0;

	memcpy(out, leaf_of(key, part), size);
	memcpy((char *)out + size, intern_key(callers, id), intern_key_size(callers, id));
	return 1 + intern_key_size(callers, id) / size;
}

int tally_put(struct tally *tally, const struct raw_stack *stack, struct weight weight, uint32_t *ret_index)
{
	struct stack_key key = { .attributes = stack->attributes };
	struct weight *total;
	uint32_t id = 0;
	int r;

	tally->stacks.value_size = sizeof(*total);
	r = IN_TURN(split(tally, &key, PART_KERNEL, stack->kernel, stack->kernel_count),
		    split(tally, &key, PART_PYTHON, stack->python, stack->python_count + stack->task_count),
		    split(tally, &key, PART_NATIVE, stack->native, stack->native_count),
		    intern_add(&tally->stacks, &key, sizeof(key), &id));
	if (r < 0)
		return r;

	total = intern_value(&tally->stacks, id);
	total->samples += weight.samples;
	total->value += weight.value;
	*ret_index = id;
	return 0;
}

int tally_add(struct tally *tally, const struct raw_stack *stack, struct weight weight)
{
	return tally_put(tally, stack, weight, &(uint32_t){ 0 });
}

struct weight tally_get(const struct tally *tally, uint32_t index, struct raw_stack *ret)
{
	const struct stack_key *key = intern_key(&tally->stacks, index);
	uint16_t count = join(tally, key, PART_PYTHON, ret->python);

	ret->attributes = key->attributes;
	ret->kernel_count = join(tally, key, PART_KERNEL, ret->kernel);
	for (ret->python_count = 0; ret->python_count < count; ret->python_count++)
		if (ret->python[ret->python_count].offset == OFFSET_TASK)
			break;
	ret->task_count = count - ret->python_count;
	ret->native_count = join(tally, key, PART_NATIVE, ret->native);
	return *(const struct weight *)intern_value(&tally->stacks, index);
}

void tally_clear(struct tally *tally)
{
	for (size_t part = 0; part < STACK_PARTS; part++)
		intern_clear(&tally->callers[part]);
	intern_clear(&tally->stacks);
	label_sets_clear(&tally->labels);
}

size_t tally_bytes(const struct tally *tally)
{
	size_t bytes = tally->stacks.bytes + label_sets_memory(&tally->labels);

	for (size_t part = 0; part < STACK_PARTS; part++)
		bytes += tally->callers[part].bytes;
	return bytes;
}

/* Most frames are in most stacks, and `recent` spares those the map. */
struct listed {
	struct map all;
	uint64_t recent[509];
};

static void listed_clear(struct listed *listed)
{
	map_clear(&listed->all);
}

static int list_frame(struct listed *listed, const void *frame, address_set *out)
{
	uint64_t code = *(const __u64 *)frame, *recent = &listed->recent[code % ARRAY_SIZE(listed->recent)];

	if (code && TAKE(*recent, code) == code)
		return 0;
	return map_get(&listed->all, code) ? 0 : map_put(&listed->all, code, listed) ?: array_push(out, code);
}

static int compare_addresses(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

int tally_list(const struct tally *tally, enum stack_part part, address_set *out)
{
	const struct intern *callers = &tally->callers[part];
	_cleanup_(listed_clear) struct listed listed = {};
	int r = 0;

	for (uint32_t id = 0; id < intern_count(callers); id++)
		for (size_t at = 0; at < intern_key_size(callers, id) && r == 0; at += frame_sizes[part])
			r = list_frame(&listed, (const char *)intern_key(callers, id) + at, out);

	for (uint32_t id = 0; id < tally_count(tally) && r == 0; id++) {
		const struct stack_key *key = intern_key(&tally->stacks, id);

		if (key->callers[part] != NO_STACK)
			r = list_frame(&listed, leaf_of(key, part), out);
	}

	array_sort(out, compare_addresses);
	return r;
}
