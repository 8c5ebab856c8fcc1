#include "python/fields.h"

#include <string.h>

/* clang-format off */
#define BETWEEN(major, minor, last_major, last_minor) { VERSION_OF(major, minor), VERSION_OF(last_major, last_minor) }
#define ONLY(major, minor) BETWEEN(major, minor, major, minor)
/* A series that is newer than this file is taken to be like the newest that it knows. */
#define SINCE(major, minor) BETWEEN(major, minor, 3, 255)
#define EVERY SINCE(2, 7)

#define WALKER(name, series, need) { #name, offsetof(struct offsets, walker.name), series, FIELD_##need }
#define RUNTIME(name, series, need) { #name, offsetof(struct offsets, name), series, FIELD_##need }
#define OBJECTS(name, series) { #name, offsetof(struct offsets, objects.name), series, FIELD_OPTIONAL }
#define DETAIL(name, series) { #name, offsetof(struct offsets, details.name), series, FIELD_OPTIONAL }
/* clang-format on */

static const struct {
	enum python_trait trait;
	struct series_range series;
} traits[] = {
	{ PYTHON_LOOSE_GLOBALS, BETWEEN(2, 7, 3, 6) },
	{ PYTHON_PUBLISHES_OFFSETS, SINCE(3, 13) },
	{ PYTHON_KEEPS_COMMAND_LINE, SINCE(3, 10) },
	{ PYTHON_PRIVATE_THREAD_NAME, ONLY(2, 7) },

	{ PYTHON_LOOP_IS_EVAL_FRAME_EX, ONLY(2, 7) },
	{ PYTHON_GIL_IS_SEMAPHORE, ONLY(2, 7) },
	{ PYTHON_KEEPS_DEAD_THREADS, ONLY(2, 7) },
	{ PYTHON_COUNTS_CODE_UNITS, ONLY(2, 7) },
	{ PYTHON_COUNTS_CODE_UNITS, ONLY(3, 10) },
	{ PYTHON_ENTRY_FRAMES, SINCE(3, 12) },
	{ PYTHON_INLINE_GENERATORS, SINCE(3, 12) },
	{ PYTHON_INIT_SHIMS, SINCE(3, 13) },
	{ PYTHON_BOTTOM_FRAME, SINCE(3, 15) },
	{ PYTHON_RESTARTS_CODE_VERSIONS, SINCE(3, 13) },

	{ PYTHON_BYTE_STRINGS, ONLY(2, 7) },
	{ PYTHON_WORD_INTS, ONLY(2, 7) },
	{ PYTHON_FLAT_DICTS, ONLY(2, 7) },
	{ PYTHON_TAGGED_INTS, SINCE(3, 12) },
	{ PYTHON_LOG_INDEX_SIZE, SINCE(3, 11) },
	{ PYTHON_MANAGED_DICTS, SINCE(3, 11) },
	{ PYTHON_VALUES_POINTER, ONLY(3, 11) },
	{ PYTHON_TAGGED_VALUES, ONLY(3, 12) },

	{ PYTHON_HAS_TASKS, SINCE(3, 8) },
	{ PYTHON_PREFERS_SIPHASH13, SINCE(3, 11) },
	{ PYTHON_COUNTS_STACK, BETWEEN(3, 10, 3, 13) },
	{ PYTHON_TASK_COUNTS_FIRST, SINCE(3, 13) },
	{ PYTHON_TASK_RINGS, SINCE(3, 14) },
	{ PYTHON_AWAITS_UNDER_INDEX, SINCE(3, 15) },

	{ PYTHON_EARLY_REPRS, ONLY(3, 6) },
	{ PYTHON_ESCAPES_BYTEARRAY_QUOTES, BETWEEN(3, 6, 3, 14) },
	{ PYTHON_PARKS_THREADS, SINCE(3, 13) },
};

static const struct series_range line_formats[LINE_FORMATS] = {
	[LINES_UNSIGNED_LNOTAB] = ONLY(2, 7),
	[LINES_LNOTAB] = BETWEEN(3, 6, 3, 9),
	[LINES_RANGES] = ONLY(3, 10),
	[LINES_LOCATIONS] = SINCE(3, 11),
};

const struct field fields[] = {
	RUNTIME(runtime_size, SINCE(3, 7), OPTIONAL),
	RUNTIME(runtime_interpreters, SINCE(3, 7), REQUIRED),
	RUNTIME(runtime_gil, BETWEEN(3, 7, 3, 11), OPTIONAL),
	RUNTIME(runtime_collecting, BETWEEN(3, 7, 3, 8), OPTIONAL),
	RUNTIME(interpreter_gc, SINCE(3, 13), OPTIONAL),
	RUNTIME(thread_size, SINCE(3, 13), OPTIONAL),

	WALKER(interpreter_next, EVERY, REQUIRED),
	WALKER(interpreter_threads, EVERY, REQUIRED),
	WALKER(interpreter_gil, SINCE(3, 12), OPTIONAL),
	WALKER(interpreter_collecting, SINCE(3, 9), OPTIONAL),
	WALKER(interpreter_code_counter, SINCE(3, 13), OPTIONAL),
	WALKER(gil_holder, SINCE(3, 7), REQUIRED),
	WALKER(gil_locked, SINCE(3, 7), REQUIRED),
	WALKER(gil_size, ONLY(2, 7), REQUIRED),
	WALKER(gil_size, SINCE(3, 7), REQUIRED),
	WALKER(thread_next, EVERY, REQUIRED),
	WALKER(thread_interpreter, EVERY, REQUIRED),
	WALKER(thread_id, EVERY, REQUIRED),
	WALKER(thread_frame, EVERY, REQUIRED),
	WALKER(cframe_frame, BETWEEN(3, 11, 3, 12), REQUIRED),
	WALKER(cframe_previous, BETWEEN(3, 11, 3, 12), REQUIRED),
	WALKER(frame_previous, EVERY, REQUIRED),
	WALKER(frame_code, EVERY, REQUIRED),
	WALKER(frame_instruction, EVERY, REQUIRED),
	WALKER(frame_executing, ONLY(3, 9), OPTIONAL),
	WALKER(frame_owner, SINCE(3, 11), REQUIRED),
	WALKER(frame_bytecode_copy, SINCE(3, 14), REQUIRED_IF_FREE_THREADED),
	WALKER(generator_link, SINCE(3, 12), OPTIONAL),
	WALKER(object_type, EVERY, REQUIRED),
	WALKER(object_size, EVERY, REQUIRED),
	WALKER(code_name, EVERY, REQUIRED),
	WALKER(code_file, EVERY, REQUIRED),
	WALKER(code_lines, EVERY, REQUIRED),
	WALKER(code_first_line, EVERY, REQUIRED),
	WALKER(code_version, SINCE(3, 12), REQUIRED),
	WALKER(code_bytecode, SINCE(3, 11), REQUIRED),
	WALKER(code_bytecode_copies, SINCE(3, 14), REQUIRED_IF_FREE_THREADED),
	WALKER(bytes_data, EVERY, REQUIRED),
	WALKER(str_length, EVERY, REQUIRED),
	WALKER(str_state, SINCE(3, 6), REQUIRED),
	WALKER(str_kind_shift, SINCE(3, 6), REQUIRED),
	WALKER(str_ascii_data, EVERY, REQUIRED),
	WALKER(str_compact_data, SINCE(3, 6), REQUIRED),

	OBJECTS(interpreter_modules, EVERY),
	OBJECTS(type_flags, EVERY),
	OBJECTS(type_basic_size, EVERY),
	OBJECTS(type_dict_offset, EVERY),
	OBJECTS(type_shared_keys, SINCE(3, 6)),
	OBJECTS(dict_mask, ONLY(2, 7)),
	OBJECTS(dict_table, ONLY(2, 7)),
	OBJECTS(dict_keys, SINCE(3, 6)),
	OBJECTS(dict_values, SINCE(3, 6)),
	OBJECTS(keys_index_size, SINCE(3, 6)),
	OBJECTS(keys_kind, SINCE(3, 11)),
	OBJECTS(keys_count, SINCE(3, 6)),
	OBJECTS(keys_indices, SINCE(3, 6)),
	OBJECTS(values_items, SINCE(3, 6)),
	OBJECTS(values_valid, SINCE(3, 13)),

	OBJECTS(thread_context, SINCE(3, 8)),
	OBJECTS(thread_context_version, SINCE(3, 8)),
	OBJECTS(thread_gil_entries, SINCE(3, 8)),
	OBJECTS(thread_dict, BETWEEN(3, 8, 3, 12)),
	OBJECTS(thread_running_loop, SINCE(3, 13)),
	OBJECTS(thread_task, SINCE(3, 14)),
	OBJECTS(type_dict, SINCE(3, 6)),
	OBJECTS(type_mro, SINCE(3, 6)),
	OBJECTS(type_version, SINCE(3, 8)),
	OBJECTS(managed_dict, SINCE(3, 11)),
	OBJECTS(tuple_items, SINCE(3, 6)),
	OBJECTS(variable_hash, SINCE(3, 8)),
	OBJECTS(function_code, SINCE(3, 8)),
	OBJECTS(function_closure, SINCE(3, 8)),
	OBJECTS(code_flags, SINCE(3, 6)),
	OBJECTS(code_local_names, SINCE(3, 6)),
	OBJECTS(code_cell_names, BETWEEN(3, 6, 3, 10)),
	OBJECTS(code_free_names, BETWEEN(3, 6, 3, 10)),
	OBJECTS(code_instructions, BETWEEN(3, 8, 3, 10)),
	OBJECTS(code_free_count, SINCE(3, 11)),
	OBJECTS(frame_locals, SINCE(3, 6)),
	OBJECTS(frame_stack, ONLY(3, 10)),
	OBJECTS(frame_stack_top, SINCE(3, 6)),
	OBJECTS(frame_state, ONLY(3, 10)),
	OBJECTS(generator_frame, SINCE(3, 6)),
	OBJECTS(generator_state, SINCE(3, 11)),
	OBJECTS(state_suspended, SINCE(3, 10)),
	OBJECTS(state_running, SINCE(3, 10)),

	DETAIL(code_argument_count, SINCE(3, 6)),
	DETAIL(code_keyword_count, SINCE(3, 6)),
	DETAIL(code_stack_size, SINCE(3, 6)),
	DETAIL(code_local_kinds, SINCE(3, 11)),
	DETAIL(frame_globals, SINCE(3, 6)),
	DETAIL(frame_namespace, SINCE(3, 6)),
	DETAIL(function_name, SINCE(3, 6)),
	DETAIL(rlock_owner, SINCE(3, 6)),
	{ 0 },
};

static bool includes(struct series_range range, uint32_t version)
{
	return version >= range.first && (version < range.last || version_same_series(version, range.last));
}

enum line_format series_line_format(uint32_t version)
{
	for (enum line_format format = LINES_UNKNOWN + 1; format < LINE_FORMATS; format++)
		if (includes(line_formats[format], version))
			return format;
	return LINES_UNKNOWN;
}

uint32_t series_traits(uint32_t version)
{
	uint32_t found = 0;

	for (size_t i = 0; i < ARRAY_SIZE(traits); i++)
		if (includes(traits[i].series, version))
			found |= traits[i].trait;
	return found;
}

const struct field *field_find(const char *name, uint32_t version)
{
	FIELD_FOREACH(field)
		if (!strcmp(field->name, name) && includes(field->series, version))
			return field;
	return NULL;
}

uint32_t field_get(const struct offsets *offsets, const struct field *field)
{
	uint32_t value;

	memcpy(&value, (const char *)offsets + field->position, sizeof(value));
	return value;
}

void field_set(struct offsets *offsets, const struct field *field, uint32_t value)
{
	memcpy((char *)offsets + field->position, &value, sizeof(value));
}

bool fields_reach_objects(const struct layout *layout)
{
	FIELD_FOREACH(field) {
		bool is_object =
			field->position - offsetof(struct offsets, objects) < sizeof(struct python_objects);

		if (is_object && includes(field->series, layout->build.version) &&
		    field_get(&layout->offsets, field) == PYTHON_ABSENT)
			return false;
	}
	return layout->offsets.walker.traits & PYTHON_HAS_TASKS;
}

const struct field *field_missing(const struct layout *layout)
{
	FIELD_FOREACH(field) {
		bool needed = field->need == FIELD_REQUIRED ||
			      (field->need == FIELD_REQUIRED_IF_FREE_THREADED && layout->build.free_threaded);

		if (needed && includes(field->series, layout->build.version) &&
		    field_get(&layout->offsets, field) == PYTHON_ABSENT)
			return field;
	}
	return NULL;
}
