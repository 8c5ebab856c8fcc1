/* A .debug_line section, which also serves as its own tables of strings. */
#include <assert.h>

#include "symbols/dwarf_lines.h"

#define ADDRESSES 64

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct dwarf_section section = { (const char *)data, size };
	_cleanup_(line_table_clear) struct line_table table = {};
	_cleanup_(buffer_clear) struct buffer path = {};
	struct line_row rows[ADDRESSES] = {};
	uint64_t addresses[ADDRESSES];

	for (size_t i = 0; i < ADDRESSES; i++)
		addresses[i] = 32 * i;
	line_table_read(&table, &(struct line_sections){ section, section, section }, 0, addresses, ADDRESSES,
			rows);

	for (size_t i = 0; i < ADDRESSES; i++) {
		buffer_truncate(&path, 0);
		line_table_append_path(&table, rows[i].file, "/unit", &path);
		assert(path.size < 4096);
	}
	return 0;
}
