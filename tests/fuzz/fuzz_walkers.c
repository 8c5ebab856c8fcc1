/*
 * A target's memory, under both stack walkers. The first eight bytes pick the layout and the rest lies at
 * BASE: the pointer to the first interpreter, then anything. Unwind rules are read from there too.
 */
#include <assert.h>
#include <string.h>

#include "kernel/record_view.h"
#include "layout_input.h"
#include "process/target.h"

#define WALK_ROUTINE static
#define CODE_PART_LIMIT 256
#include "walk/native.h"
#include "walk/python.h"

#define BASE 0x10000
#define CODE_TYPE 0x7000
#define THREAD_POINTER 0x9000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct walker the_walker;
static struct thread_hint the_hint;
static uint8_t memory[4 * MIN_PAGE_SIZE];

WALK_INLINE struct walker *walker_at(_unused_ __u32 slot)
{
	return &the_walker;
}

WALK_INLINE bool walk_read(void *out, __u64 size, __u64 address)
{
	if (address - BASE > sizeof(memory) || size > sizeof(memory) - (address - BASE))
		return false;
	memcpy(out, memory + (address - BASE), size);
	return true;
}

WALK_INLINE void walk_note_use(_unused_ struct walker *walker, _unused_ const void *entry)
{
}

WALK_INLINE __u64 walk_seed(void)
{
	return 1;
}

WALK_INLINE struct thread_hint *walk_thread_hint(_unused_ __u32 tid)
{
	return &the_hint;
}

WALK_INLINE __u64 walk_thread_start(void)
{
	return 0;
}

WALK_INLINE void walk_pass_state(_unused_ const struct walker *walker, _unused_ __u64 ident,
				 _unused_ __u64 state)
{
}

WALK_INLINE __u64 walk_passed_state(_unused_ const struct walker *walker)
{
	return 0;
}

WALK_INLINE __u64 walk_code_generation(void)
{
	return 0;
}

WALK_INLINE const struct recipe_table *walk_recipes(void)
{
	static const struct recipe_table none;

	return &none;
}

WALK_INLINE int walk_recall_code(_unused_ __u64 id)
{
	return -1;
}

WALK_INLINE bool walk_send_code(struct walker *walker)
{
	struct code_view view;

	assert(code_view_parse(&walker->code, sizeof(walker->code) + walker->code_size, &view) == 0);
	return true;
}

WALK_ROUTINE int walk_find_rule(_unused_ __u32 slot, __u64 pc)
{
	the_walker.found.code = pc;
	return walk_read(&the_walker.found.rule, sizeof(the_walker.found.rule), pc) ? WALK_MORE : WALK_FAILED;
}

WALK_ROUTINE int walk_find_anchor_rule(__u32 slot)
{
	return walk_find_rule(slot, BASE + MIN_PAGE_SIZE / 4) == WALK_MORE;
}

WALK_ROUTINE int walk_find_register(_unused_ __u32 slot, __u32 number)
{
	return walk_read(&the_walker.found_register, sizeof(__u64), BASE + number);
}

static void describe(struct target *target, const struct layout *layout)
{
	const struct interpreter interpreter = {
		.layout = layout->offsets.walker,
		.globals = { .interpreters = BASE, .code_type = CODE_TYPE },
		.eval_start = BASE,
		.loop.parts[0].size = sizeof(memory),
	};

	*target = (struct target){ .word_size = layout->build.pointer_size, .return_mask = UINT64_MAX };
	target->word_mask = UINT64_MAX >> (64 - 8 * target->word_size);
	target_describe_python(target, &interpreter, 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct layout *layout = size < 8 ? NULL : pick_layout(data[0]);
	struct sample_view view;

	if (!layout || size > sizeof(memory))
		return 0;

	memset(memory, 0, sizeof(memory));
	memcpy(memory, data + 8, size - 8);
	memset(&the_walker, 0, sizeof(the_walker));
	the_hint = (struct thread_hint){};
	describe(&the_walker.target, layout);
	the_walker.sample.thread_pointer = THREAD_POINTER;
	the_walker.sample.registers = (struct registers){ .pc = BASE + 9, .sp = BASE + 24 };

	walk_python(&the_walker, 0);
	walk_native(&the_walker, 0);
	assert(sample_view_parse(&the_walker.sample, sizeof(the_walker.sample) + the_walker.used * 8,
				 &view) == 0);
	assert(view.size == sizeof(the_walker.sample) + the_walker.used * 8);
	return 0;
}
