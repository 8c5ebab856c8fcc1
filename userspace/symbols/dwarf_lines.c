#include "symbols/dwarf_lines.h"

#include <dwarf.h>
#include <string.h>

#include "symbols/address_list.h"

#define MAX_PATH_PART 1024
#define MAX_FORMATS 8

struct line_program {
	const struct line_sections *sections;
	struct reader reader;
	uint16_t version;
	uint8_t offset_size, instruction_size, line_range, opcode_base;
	int8_t line_base;
	uint8_t operand_counts[UINT8_MAX];
};

struct line_state {
	uint64_t address;
	uint32_t file, line;
};

static const char *text_at(struct dwarf_section section, uint64_t offset)
{
	return offset < section.size && memchr(section.data + offset, '\0', section.size - offset) ?
		       section.data + offset :
		       "";
}

static const char *read_text(struct line_program *program)
{
	const char *text = text_at(program->sections->line, program->reader.position);

	reader_skip(&program->reader, strlen(text) + 1);
	return program->reader.failed ? "" : text;
}

/* Before DWARF 5, both lists end in an empty name and are numbered from 1. */
static void read_old_list(struct line_program *program, line_files *list, bool of_files)
{
	struct line_file file = { "", 0 };

	while (array_push(list, file) == 0 && *(file.name = read_text(program))) {
		if (!of_files)
			continue;
		file.directory = reader_uleb(&program->reader);
		reader_uleb(&program->reader); /* its time and size */
		reader_uleb(&program->reader);
	}
}

static void read_field(struct line_program *program, uint64_t content, uint64_t form, struct line_file *file)
{
	struct reader *reader = &program->reader;
	const char *text = "";
	uint64_t number = 0;

	if (form == DW_FORM_string)
		text = read_text(program);
	else if (form == DW_FORM_line_strp)
		text = text_at(program->sections->line_str, reader_unsigned(reader, program->offset_size));
	else if (form == DW_FORM_strp)
		text = text_at(program->sections->str, reader_unsigned(reader, program->offset_size));
	else if (form == DW_FORM_udata)
		number = reader_uleb(reader);
	else if (form == DW_FORM_data1 || form == DW_FORM_data2)
		number = reader_unsigned(reader, form == DW_FORM_data1 ? 1 : 2);
	else if (form == DW_FORM_data16) /* a checksum */
		reader_skip(reader, 16);
	else
		reader->failed = true;

	if (content == DW_LNCT_path)
		file->name = text;
	else if (content == DW_LNCT_directory_index)
		file->directory = number;
}

static void read_list(struct line_program *program, line_files *list)
{
	struct reader *reader = &program->reader;
	uint64_t contents[MAX_FORMATS], forms[MAX_FORMATS];
	size_t format_count = reader_byte(reader);

	if (!format_count || format_count > MAX_FORMATS) {
		reader->failed = true;
		return;
	}

	for (size_t i = 0; i < format_count; i++) {
		contents[i] = reader_uleb(reader);
		forms[i] = reader_uleb(reader);
	}
	for (uint64_t left = reader_uleb(reader); left && !reader->failed; left--) {
		struct line_file file = { "", 0 };

		for (size_t i = 0; i < format_count; i++)
			read_field(program, contents[i], forms[i], &file);
		if (array_push(list, file) < 0)
			reader->failed = true;
	}
}

static bool read_header(struct line_program *program, struct line_table *table)
{
	struct reader *reader = &program->reader;
	uint64_t length = reader_unsigned(reader, 4), code;

	program->offset_size = length == UINT32_MAX ? 8 : 4;
	if (length == UINT32_MAX)
		length = reader_unsigned(reader, 8);
	reader->end = reader->position + MIN(length, reader->end - reader->position);

	program->version = reader_unsigned(reader, 2);
	if (program->version >= 5)
		reader_skip(reader, 2); /* the sizes of an address and of a segment selector */
	code = reader_unsigned(reader, program->offset_size);
	code += reader->position;
	program->instruction_size = reader_byte(reader);
	reader_skip(reader, program->version >= 4 ? 2 : 1); /* operations per instruction, default_is_stmt */
	program->line_base = (int8_t)reader_byte(reader);
	program->line_range = reader_byte(reader);
	program->opcode_base = reader_byte(reader);
	if (program->version < 2 || program->version > 5 || !program->line_range || !program->opcode_base)
		return false;

	reader_bytes(reader, program->operand_counts + 1, program->opcode_base - 1);
	if (program->version >= 5) {
		read_list(program, &table->directories);
		read_list(program, &table->files);
	} else {
		read_old_list(program, &table->directories, false);
		read_old_list(program, &table->files, true);
	}
	reader_seek(reader, code);
	return !reader->failed;
}

enum step {
	STEP_NOTHING,
	STEP_ROW,
	STEP_END, /* a row that ends a sequence */
};

static enum step execute_extended(struct reader *reader, struct line_state *state)
{
	uint64_t size = reader_uleb(reader) - 1;
	uint8_t opcode = reader_byte(reader);

	if (opcode == DW_LNE_set_address && size <= sizeof(state->address))
		state->address = reader_unsigned(reader, size);
	else
		reader_skip(reader, size);
	return opcode == DW_LNE_end_sequence ? STEP_END : STEP_NOTHING;
}

static enum step execute(struct line_program *program, struct line_state *state)
{
	struct reader *reader = &program->reader;
	uint8_t opcode = reader_byte(reader);

	if (opcode >= program->opcode_base) {
		opcode -= program->opcode_base;
		state->address += opcode / program->line_range * program->instruction_size;
		state->line += program->line_base + opcode % program->line_range;
		return STEP_ROW;
	}

	switch (opcode) {
	case 0:
		return execute_extended(reader, state);
	case DW_LNS_copy:
		return STEP_ROW;
	case DW_LNS_advance_pc:
		state->address += reader_uleb(reader) * program->instruction_size;
		break;
	case DW_LNS_const_add_pc:
		state->address +=
			(UINT8_MAX - program->opcode_base) / program->line_range * program->instruction_size;
		break;
	case DW_LNS_fixed_advance_pc:
		state->address += reader_unsigned(reader, 2);
		break;
	case DW_LNS_advance_line:
		state->line += (uint32_t)reader_sleb(reader);
		break;
	case DW_LNS_set_file:
		state->file = reader_uleb(reader);
		break;
	default:
		for (size_t i = 0; i < program->operand_counts[opcode]; i++)
			reader_uleb(reader);
	}
	return STEP_NOTHING;
}

/* A row holds up to the next one. The linker leaves the sequences of discarded functions at address 0. */
static void run_sequence(struct line_program *program, const uint64_t *addresses, size_t count,
			 struct line_row *rows)
{
	struct line_state state = { .file = 1, .line = 1 }, previous = {};
	bool started = false, discarded = false;
	enum step step = STEP_NOTHING;
	size_t next = 0;

	while (step != STEP_END && reader_has_more(&program->reader)) {
		step = execute(program, &state);
		if (step == STEP_NOTHING)
			continue;

		if (!started) {
			started = true;
			discarded = !state.address;
			next = address_list_search(addresses, count, state.address);
		}
		for (; !discarded && next < count && addresses[next] < state.address; next++)
			rows[next] = (struct line_row){ true, previous.file, previous.line };
		previous = state;
	}
}

void line_table_read(struct line_table *table, const struct line_sections *sections, uint64_t offset,
		     const uint64_t *addresses, size_t count, struct line_row *rows)
{
	struct line_program program = { .sections = sections };

	line_table_clear(table);
	reader_init_memory(&program.reader, sections->line.data, sections->line.size);
	reader_seek(&program.reader, offset);
	if (!read_header(&program, table))
		return;

	while (reader_has_more(&program.reader))
		run_sequence(&program, addresses, count, rows);
}

void line_table_clear(struct line_table *table)
{
	array_clear(&table->directories);
	array_clear(&table->files);
}

static void append_directory(struct buffer *out, const char *directory)
{
	if (directory && directory[0])
		buffer_printf(out, "%.*s/", MAX_PATH_PART, directory);
}

void line_table_append_path(const struct line_table *table, uint64_t file, const char *unit_directory,
			    struct buffer *out)
{
	const struct line_file *entry = file < table->files.count ? &table->files.items[file] : NULL;
	const char *directory;

	if (!entry || !entry->name[0])
		return;

	/* Directory 0 is the unit's own. */
	directory = entry->directory < table->directories.count ?
			    table->directories.items[entry->directory].name :
			    "";
	if (entry->name[0] != '/') {
		if (directory[0] != '/' && (entry->directory || !directory[0]))
			append_directory(out, unit_directory);
		append_directory(out, directory);
	}
	buffer_printf(out, "%.*s", MAX_PATH_PART, entry->name);
}
