#include "symbols/dwarf_lines.h"

#include <dwarf.h>

#define MAX_PATH_PART 1024
#define MAX_FORMATS 8

struct line_program {
	struct dwarf_stream *sections, *stream;
	struct line_table *table;
	uint64_t end;
	uint16_t version;
	uint8_t offset_size, instruction_size, line_range, opcode_base;
	int8_t line_base;
	uint8_t operand_counts[UINT8_MAX];
	/* What each special opcode adds, which saves a division for each row. */
	struct advance {
		uint16_t address;
		int16_t line;
	} advances[UINT8_MAX + 1];
};

struct line_state {
	uint64_t address;
	uint32_t file, line;
};

static bool has_more(const struct line_program *program)
{
	return stream_is_before(program->stream, program->end);
}

static const char *read_text_offset(struct line_program *program, enum dwarf_section section)
{
	uint64_t offset = stream_unsigned(program->stream, program->offset_size);

	return stream_text_at(&program->sections[section], offset) ?: "";
}

static const char *read_text(struct line_program *program)
{
	return stream_lasting_text(program->stream, &program->table->texts) ?: "";
}

/* Before DWARF 5, both lists end in an empty name and are numbered from 1. */
static void read_old_list(struct line_program *program, line_files *list, bool of_files)
{
	struct line_file file = { .name = "" };

	while (array_push(list, file) == 0 && has_more(program) && *(file.name = read_text(program))) {
		if (!of_files)
			continue;
		file.directory = stream_uleb(program->stream);
		stream_uleb(program->stream); /* its time and size */
		stream_uleb(program->stream);
	}
}

static void read_field(struct line_program *program, uint64_t content, uint64_t form, struct line_file *file)
{
	struct dwarf_stream *stream = program->stream;
	const char *text = "";
	uint64_t number = 0;

	if (form == DW_FORM_string)
		text = read_text(program);
	else if (form == DW_FORM_line_strp)
		text = read_text_offset(program, SECTION_LINE_STR);
	else if (form == DW_FORM_strp)
		text = read_text_offset(program, SECTION_STR);
	else if (form == DW_FORM_udata)
		number = stream_uleb(stream);
	else if (form == DW_FORM_data1 || form == DW_FORM_data2)
		number = stream_unsigned(stream, form == DW_FORM_data1 ? 1 : 2);
	else if (form == DW_FORM_data16) /* a checksum */
		stream_skip(stream, 16);
	else
		stream->failed = true;

	if (content == DW_LNCT_path)
		file->name = text;
	else if (content == DW_LNCT_directory_index)
		file->directory = number;
}

static void read_list(struct line_program *program, line_files *list)
{
	struct dwarf_stream *stream = program->stream;
	uint64_t contents[MAX_FORMATS], forms[MAX_FORMATS];
	size_t format_count = stream_byte(stream);

	if (!format_count || format_count > MAX_FORMATS) {
		stream->failed = true;
		return;
	}

	for (size_t i = 0; i < format_count; i++) {
		contents[i] = stream_uleb(stream);
		forms[i] = stream_uleb(stream);
	}
	for (uint64_t left = stream_uleb(stream); left && has_more(program); left--) {
		struct line_file file = { .name = "" };

		for (size_t i = 0; i < format_count; i++)
			read_field(program, contents[i], forms[i], &file);
		if (array_push(list, file) < 0)
			stream->failed = true;
	}
}

static void list_advances(struct line_program *program)
{
	struct advance advance = { 0, program->line_base };

	for (int i = program->opcode_base; i <= UINT8_MAX; i++) {
		program->advances[i] = advance;
		if (++advance.line == program->line_base + program->line_range)
			advance = (struct advance){ advance.address + program->instruction_size,
						    program->line_base };
	}
}

static bool read_header(struct line_program *program, struct line_table *table)
{
	struct dwarf_stream *stream = program->stream;
	uint64_t code;

	program->end = stream_unit_end(stream, &program->offset_size);
	program->version = stream_unsigned(stream, 2);
	if (program->version >= 5)
		stream_skip(stream, 2); /* the sizes of an address and of a segment selector */
	code = stream_unsigned(stream, program->offset_size);
	code += stream_offset(stream);
	program->instruction_size = stream_byte(stream);
	stream_skip(stream, program->version >= 4 ? 2 : 1); /* operations per instruction, default_is_stmt */
	program->line_base = (int8_t)stream_byte(stream);
	program->line_range = stream_byte(stream);
	program->opcode_base = stream_byte(stream);
	if (program->version < 2 || program->version > 5 || !program->line_range || !program->opcode_base)
		return false;

	for (int i = 1; i < program->opcode_base; i++)
		program->operand_counts[i] = stream_byte(stream);
	list_advances(program);
	if (program->version >= 5) {
		read_list(program, &table->directories);
		read_list(program, &table->files);
	} else {
		read_old_list(program, &table->directories, false);
		read_old_list(program, &table->files, true);
	}
	if (stream->failed || stream_offset(stream) > program->end || code > program->end)
		return false;

	stream_seek(stream, code);
	return true;
}

enum step {
	STEP_NOTHING,
	STEP_ROW,
	STEP_END, /* a row that ends a sequence */
};

static enum step execute_extended(struct dwarf_stream *stream, struct line_state *state)
{
	uint64_t size = stream_uleb(stream) - 1;
	uint8_t opcode = stream_byte(stream);

	if (opcode == DW_LNE_set_address && size && size <= sizeof(state->address))
		state->address = stream_unsigned(stream, size);
	else
		stream_skip(stream, size);
	return opcode == DW_LNE_end_sequence ? STEP_END : STEP_NOTHING;
}

static enum step execute(struct line_program *program, struct line_state *state)
{
	struct dwarf_stream *stream = program->stream;
	uint8_t opcode = stream_byte(stream);

	if (opcode >= program->opcode_base) {
		state->address += program->advances[opcode].address;
		state->line += program->advances[opcode].line;
		return STEP_ROW;
	}

	switch (opcode) {
	case 0:
		return execute_extended(stream, state);
	case DW_LNS_copy:
		return STEP_ROW;
	case DW_LNS_advance_pc:
		state->address += stream_uleb(stream) * program->instruction_size;
		break;
	case DW_LNS_const_add_pc:
		state->address += program->advances[UINT8_MAX].address;
		break;
	case DW_LNS_fixed_advance_pc:
		state->address += stream_unsigned(stream, 2);
		break;
	case DW_LNS_advance_line:
		state->line += (uint32_t)stream_sleb(stream);
		break;
	case DW_LNS_set_file:
		state->file = stream_uleb(stream);
		break;
	default:
		for (size_t i = 0; i < program->operand_counts[opcode]; i++)
			stream_uleb(stream);
	}
	return STEP_NOTHING;
}

/* A row holds up to the next one. The linker leaves the sequences of discarded functions at address 0. */
static int run_sequence(struct line_program *program, row_callback callback, void *context)
{
	struct line_state state = { .file = 1, .line = 1 };
	struct line_row row = {};
	enum step step = STEP_NOTHING;
	uint64_t wanted = 0;
	bool started = false;
	int r = 0;

	while (step != STEP_END && has_more(program) && r == 0) {
		step = execute(program, &state);
		if (step == STEP_NOTHING)
			continue;

		if (!started) {
			started = true;
			row.start = state.address ?: UINT64_MAX;
		}
		row.end = MAX(row.start, state.address);
		if (row.end > MAX(row.start, wanted))
			r = callback(context, &row, &wanted);
		row.start = row.end;
		row.file = state.file;
		row.line = state.line;
	}
	return r;
}

int line_table_read(struct line_table *table, struct dwarf_stream sections[DWARF_SECTIONS], uint64_t offset,
		    row_callback callback, void *context)
{
	struct line_program program = { sections, &sections[SECTION_LINE], .table = table };
	int r = 0;

	table->directories.count = table->files.count = 0;
	intern_clear(&table->texts);
	if (offset >= program.stream->size)
		return 0;

	stream_seek(program.stream, offset);
	if (!read_header(&program, table))
		return 0;

	while (has_more(&program) && r == 0)
		r = run_sequence(&program, callback, context);
	return r;
}

void line_table_clear(struct line_table *table)
{
	array_clear(&table->directories);
	array_clear(&table->files);
	intern_clear(&table->texts);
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
