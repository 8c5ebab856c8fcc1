#include "python/fields.h"

#include <limits.h>
#include <string.h>

/* clang-format off */
#define FIELD(name, path, since, until, need) { #name, offsetof(struct offsets, path), since, until, need }
/* clang-format on */
#define WALKER(name, since, until, need) FIELD(name, walker.name, since, until, FIELD_##need)
#define RUNTIME(name, since, until, need) FIELD(name, name, since, until, FIELD_##need)
#define OBJECTS(name, since) FIELD(name, objects.name, since, LATEST, FIELD_OPTIONAL)
#define LATEST UINT_MAX

const struct field fields[] = {
	RUNTIME(runtime_size, 7, LATEST, OPTIONAL),
	RUNTIME(runtime_interpreters, 7, LATEST, REQUIRED),
	RUNTIME(runtime_gil, 7, 11, OPTIONAL),
	RUNTIME(runtime_collecting, 7, 8, OPTIONAL),
	RUNTIME(interpreter_gc, 13, LATEST, OPTIONAL),

	WALKER(interpreter_next, 6, LATEST, REQUIRED),
	WALKER(interpreter_threads, 6, LATEST, REQUIRED),
	WALKER(interpreter_gil, 12, LATEST, OPTIONAL),
	WALKER(interpreter_collecting, 9, LATEST, OPTIONAL),
	WALKER(gil_holder, 7, LATEST, REQUIRED),
	WALKER(gil_locked, 7, LATEST, REQUIRED),
	WALKER(gil_size, 7, LATEST, REQUIRED),
	WALKER(thread_next, 6, LATEST, REQUIRED),
	WALKER(thread_interpreter, 6, LATEST, REQUIRED),
	WALKER(thread_id, 6, LATEST, REQUIRED),
	WALKER(thread_frame, 6, LATEST, REQUIRED),
	WALKER(cframe_frame, 11, 12, REQUIRED),
	WALKER(cframe_previous, 11, 12, REQUIRED),
	WALKER(frame_previous, 6, LATEST, REQUIRED),
	WALKER(frame_code, 6, LATEST, REQUIRED),
	WALKER(frame_instruction, 6, LATEST, REQUIRED),
	WALKER(frame_executing, 9, 9, OPTIONAL),
	WALKER(frame_owner, 11, LATEST, REQUIRED),
	WALKER(frame_bytecode_copy, 14, LATEST, REQUIRED_IF_FREE_THREADED),
	WALKER(generator_link, 12, LATEST, OPTIONAL),
	WALKER(object_type, 6, LATEST, REQUIRED),
	WALKER(object_size, 6, LATEST, REQUIRED),
	WALKER(code_name, 6, LATEST, REQUIRED),
	WALKER(code_file, 6, LATEST, REQUIRED),
	WALKER(code_lines, 6, LATEST, REQUIRED),
	WALKER(code_first_line, 6, LATEST, REQUIRED),
	WALKER(code_version, 12, LATEST, REQUIRED),
	WALKER(code_bytecode, 11, LATEST, REQUIRED),
	WALKER(code_bytecode_copies, 14, LATEST, REQUIRED_IF_FREE_THREADED),
	WALKER(bytes_data, 6, LATEST, REQUIRED),
	WALKER(str_length, 6, LATEST, REQUIRED),
	WALKER(str_state, 6, LATEST, REQUIRED),
	WALKER(str_kind_shift, 6, LATEST, REQUIRED),
	WALKER(str_ascii_data, 6, LATEST, REQUIRED),
	WALKER(str_compact_data, 6, LATEST, REQUIRED),

	OBJECTS(interpreter_modules, 6),
	OBJECTS(type_flags, 6),
	OBJECTS(type_basic_size, 6),
	OBJECTS(type_dict_offset, 6),
	OBJECTS(type_shared_keys, 6),
	OBJECTS(dict_keys, 6),
	OBJECTS(dict_values, 6),
	OBJECTS(keys_index_size, 6),
	OBJECTS(keys_kind, 11),
	OBJECTS(keys_count, 6),
	OBJECTS(keys_indices, 6),
	OBJECTS(values_items, 6),
	OBJECTS(values_valid, 13),
	{ 0 },
};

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

const struct field *field_missing(const struct layout *layout)
{
	unsigned minor = VERSION_MINOR(layout->build.version);

	FIELD_FOREACH(field) {
		bool needed = field->need == FIELD_REQUIRED ||
			      (field->need == FIELD_REQUIRED_IF_FREE_THREADED && layout->build.free_threaded);

		if (needed && minor >= field->since && minor <= field->until &&
		    field_get(&layout->offsets, field) == PYTHON_ABSENT)
			return field;
	}
	return NULL;
}
