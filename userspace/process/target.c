#include "process/target.h"

#include "unwind/unwind_rules.h"

void target_describe_machine(struct target *target, const struct space *space)
{
	const struct file_facts *file = NULL;
	uint64_t highest = 0;

	ARRAY_FOREACH(mapping, &space->mappings) {
		if (mapping->module->facts) {
			file = file ?: mapping->module->facts;
			highest = mapping->end - 1;
		}
	}

	*target = (struct target){ .word_size = file ? file->pointer_size : sizeof(void *) };
	target->word_mask = target->return_mask = target->word_size == 8 ? UINT64_MAX : UINT32_MAX;
	if (!file)
		return;

	target->guess = unwind_rule_guess(file->machine);
	target->return_mask = unwind_return_mask(file->machine, highest);
}

/* How much of a struct holds these members, none of which is larger than a word. */
static uint32_t span_of(const uint32_t *offsets, size_t count, uint32_t word_size)
{
	uint32_t span = 0;

	for (size_t i = 0; i < count; i++)
		if (offsets[i] != PYTHON_ABSENT)
			span = MAX(span, (offsets[i] / word_size + 1) * word_size);
	return span;
}

#define SPAN(layout, ...)                                                        \
	({                                                                       \
		const uint32_t offsets_[] = { __VA_ARGS__ };                     \
		span_of(offsets_, ARRAY_SIZE(offsets_), (layout)->pointer_size); \
	})

static uint64_t relocate(uint64_t address, uint64_t bias)
{
	return address ? address + bias : 0;
}

void target_describe_python(struct target *target, const struct interpreter *interpreter, uint64_t bias)
{
	const struct python_globals *globals = &interpreter->globals;
	const struct python_layout *layout = &interpreter->layout;
	const struct python_objects *objects = &interpreter->objects;

	target->has_python = true;
	target->layout = *layout;
	target->objects = *objects;
	target->text_hash = interpreter->text_hash;
	target->globals = (struct python_globals){
		.interpreters = relocate(globals->interpreters, bias),
		.current_thread = relocate(globals->current_thread, bias),
		.gil_pointer = relocate(globals->gil_pointer, bias),
		.code_type = relocate(globals->code_type, bias),
		.gil = relocate(globals->gil, bias),
		.collecting = relocate(globals->collecting, bias),
		.code_counter = relocate(globals->code_counter, bias),
		.hash_secret = relocate(globals->hash_secret, bias),
	};

	target->eval_start = interpreter->eval_start + bias;
	target->loop = interpreter->loop;

	target->thread_span = SPAN(layout, layout->thread_next, layout->thread_interpreter, layout->thread_id,
				   layout->thread_frame);
	target->frame_span =
		SPAN(layout, layout->frame_previous, layout->frame_code, layout->frame_instruction,
		     layout->frame_executing, layout->frame_owner, layout->frame_bytecode_copy,
		     objects->frame_stack, objects->frame_stack_top, objects->frame_state);
	target->code_span = SPAN(layout, layout->object_type, layout->object_size, layout->code_name,
				 layout->code_file, layout->code_lines, layout->code_first_line,
				 layout->code_version, layout->code_bytecode_copies, objects->code_flags);
}

void target_allow_for_restarts(struct target *target)
{
	if (target->layout.traits & PYTHON_RESTARTS_CODE_VERSIONS)
		target->layout.code_version = target->layout.interpreter_code_counter = PYTHON_ABSENT;
}
