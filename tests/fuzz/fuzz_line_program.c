/* A .debug_line section, which also serves as its own tables of strings. Its rows must come back from an index. */
#include <assert.h>

#include "symbols/line_index.h"

#define ADDRESSES 64

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct rows {
	struct line_table table;
	struct line_index index;
	struct buffer path;
	uint64_t addresses[ADDRESSES];
	uint32_t lines[ADDRESSES];
};

static int add_row(void *context, const struct line_row *row, _unused_ uint64_t *wanted)
{
	struct rows *rows = context;

	assert(row->start < row->end);
	for (size_t i = 0; i < ADDRESSES; i++) {
		if (rows->addresses[i] < row->start || rows->addresses[i] >= row->end)
			continue;

		rows->lines[i] = row->line;
		buffer_truncate(&rows->path, 0);
		line_table_append_path(&rows->table, row->file, "/unit", &rows->path);
		assert(rows->path.size < 4096);
	}
	return line_index_add_row(&rows->index, &(struct line_row){ row->start, row->end, 0, row->line });
}

static int check_line(void *context, size_t index, const struct symbol *chain, size_t length)
{
	const struct rows *rows = context;

	assert(length == 1 && chain->line == rows->lines[index]);
	return 0;
}

static int index_and_check(struct rows *rows, struct dwarf_stream *sections)
{
	struct line_index *index = &rows->index;
	int r = line_index_add_unit(index, 0, &(code_ranges){ &(struct code_range){ 0, UINT64_MAX }, 1, 1 });

	if (r < 0)
		return r;

	line_index_end_listing(index);
	line_index_begin_unit(index, index->units.items);
	return IN_TURN(line_table_read(&rows->table, sections, 0, add_row, rows),
		       line_index_end_rows(index, index->units.items),
		       line_index_end_unit(index, index->units.items),
		       line_index_find(index, rows->addresses, ADDRESSES, check_line, rows));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct dwarf_stream sections[DWARF_SECTIONS];
	struct rows rows = {};

	for (size_t i = 0; i < DWARF_SECTIONS; i++)
		sections[i] = stream_of_memory(data, size);
	for (size_t i = 0; i < ADDRESSES; i++)
		rows.addresses[i] = 32 * i;
	if (index_and_check(&rows, sections) < 0)
		abort();

	line_table_clear(&rows.table);
	line_index_clear(&rows.index);
	buffer_clear(&rows.path);
	return 0;
}
