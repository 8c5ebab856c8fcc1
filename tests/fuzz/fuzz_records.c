/* A record from the ring buffer, as a code object and as a sample on its way to being merged. */
#include <assert.h>
#include <string.h>

#include "render/interleave.h"
#include "stacks/code_table.h"
#include "stacks/raw_stack.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void try_code(const struct code_view *view)
{
	_cleanup_(code_table_clear) struct code_table table = {};
	const struct code *code;

	assert(code_table_add(&table, view) == 0);
	code_table_renew(&table);
	assert(code_table_keep(&table, view->code->id) == 0);
	code_table_drop_old(&table);

	code = code_table_find(&table, view->code->id);
	assert(code->lines_size == view->code->parts[CODE_LINES].size);
	assert(memcmp(code->lines, view->parts[CODE_LINES], code->lines_size) == 0);
}

static void try_sample(const struct sample_view *view)
{
	static struct raw_stack stack, again;
	static struct merged_stack merged;
	_cleanup_(tally_clear) struct tally tally = {};
	uint8_t roles[MAX_NATIVE_FRAMES];
	size_t frames = 0;

	raw_stack_fill(&stack, view, &(struct process){});
	assert(tally_add(&tally, &stack, (struct weight){ 1, 1 }) == 0);
	tally_get(&tally, 0, &again);
	assert(again.python_count == view->sample->python_count);
	assert(memcmp(again.python, stack.python, again.python_count * sizeof(*again.python)) == 0);

	for (size_t i = 0; i < again.native_count; i++)
		roles[i] = again.native[i] % (ROLE_EVAL + 1);
	interleave_stacks(&again, roles, FRAMES_FULL, &merged);
	for (size_t i = 0; i < merged.depth; i++)
		frames += merged.frames[i].source != MERGED_MARKER;
	assert(frames == (size_t)stack.python_count + stack.native_count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct sample_view sample;
	struct code_view code;

	if (code_view_parse(data, size, &code) == 0)
		try_code(&code);
	if (sample_view_parse(data, size, &sample) == 0)
		try_sample(&sample);
	return 0;
}
