/*
 * A function's description names tables of values by address. Each is a run of pairs of varints: the change in
 * the value, which starts at -1, and for how many instructions' lengths it holds.
 */
#include "symbols/go_symbols.h"

#include "elf/go_functions.h"
#include "symbols/address_list.h"
#include "symbols/demangle.h"

#define MAGIC_1_18 0xfffffff0
#define NO_VALUE (-1)

/* Offsets in the table's header. Its words start at 8. */
#define HEADER_INSTRUCTION_SIZE 6
enum header_word {
	HEADER_UNITS = 4,
	HEADER_FILES,
	HEADER_VALUES,
};

/* Offsets in the runtime's `_func`. The tables that it counts follow it. */
#define FUNC_FILES 20
#define FUNC_LINES 24
#define FUNC_TABLE_COUNT 28
#define FUNC_UNIT 32
#define FUNC_SIZE_1_18 40
#define FUNC_SIZE 44
#define INLINED_CALLS_TABLE 2

struct go_lines {
	struct reader reader;
	uint64_t units, files, values; /* offsets from the header */
	uint32_t func_size;
	uint8_t instruction_size;
	size_t budget; /* pairs that may still be read */
};

static uint64_t read_at(struct reader *reader, uint64_t offset, size_t size)
{
	reader_seek(reader, reader->start + offset);
	return reader_unsigned(reader, size);
}

static void go_lines_init(struct go_lines *lines, const struct go_functions *table,
			  const struct elf_image *image)
{
	struct reader *reader = &lines->reader;
	size_t word = image->pointer_size;

	reader_init(reader, image->fd, table->extent);
	lines->func_size = read_at(reader, 0, sizeof(uint32_t)) == MAGIC_1_18 ? FUNC_SIZE_1_18 : FUNC_SIZE;
	lines->instruction_size = read_at(reader, HEADER_INSTRUCTION_SIZE, 1);
	lines->units = read_at(reader, 8 + HEADER_UNITS * word, word);
	lines->files = read_at(reader, 8 + HEADER_FILES * word, word);
	lines->values = read_at(reader, 8 + HEADER_VALUES * word, word);
	lines->budget = MAX_ADDRESS_MATCHES;
}

/* The value `distance` bytes into the function. A table at offset 0 is one that the function does not have. */
static int32_t value_at(struct go_lines *lines, uint32_t table, uint64_t distance)
{
	struct reader *reader = &lines->reader;
	uint32_t value = NO_VALUE;

	if (!table)
		return NO_VALUE;

	reader_seek(reader, reader->start + lines->values + table);
	for (uint64_t end = 0; lines->budget && !reader->failed; lines->budget--) {
		uint32_t change = reader_uleb(reader);

		if (!change && end)
			return NO_VALUE;
		value += -(change & 1) ^ change >> 1;
		end += (uint32_t)reader_uleb(reader) * (uint64_t)lines->instruction_size;
		if (distance < end)
			return (int32_t)value;
	}
	reader->failed = true;
	return NO_VALUE;
}

/* 0 inside an inlined call, where the tables give a line of the callee and not of this function. */
static uint32_t find_line(struct go_lines *lines, struct reader *entries, const struct go_function *function,
			  uint64_t address, char file[MAX_SYMBOL_SIZE])
{
	uint64_t at = function->description, distance = address - function->start;
	uint32_t files = read_at(entries, at + FUNC_FILES, 4), numbers = read_at(entries, at + FUNC_LINES, 4);
	uint32_t unit = read_at(entries, at + FUNC_UNIT, 4), inlined = 0, name;
	struct reader *reader = &lines->reader;
	int32_t index, line;

	if (read_at(entries, at + FUNC_TABLE_COUNT, 4) > INLINED_CALLS_TABLE)
		inlined = read_at(entries, at + lines->func_size + INLINED_CALLS_TABLE * sizeof(uint32_t), 4);

	reader->failed = entries->failed;
	index = value_at(lines, files, distance);
	line = value_at(lines, numbers, distance);
	if (index < 0 || line <= 0 || value_at(lines, inlined, distance) >= 0)
		return 0;

	name = read_at(reader, lines->units + ((uint64_t)unit + index) * sizeof(uint32_t), 4);
	reader_seek(reader, reader->start + lines->files + name);
	reader_text(reader, file, MAX_SYMBOL_SIZE);
	return reader->failed ? 0 : line;
}

static int keep_text(struct intern *names, const char *text, const char **ret)
{
	uint32_t id;

	if (intern_add_text(names, text, &id) < 0)
		return -ENOMEM;
	*ret = intern_key(names, id);
	return 0;
}

int go_symbols_find(const struct elf_image *image, bool names_only, const uint64_t *addresses, size_t count,
		    struct symbol *symbols, struct intern *names)
{
	struct go_functions table;
	struct go_function function;
	struct go_lines lines;
	int r = 0;

	if (!go_functions_open(&table, image))
		return 0;
	go_lines_init(&lines, &table, image);

	for (size_t i = 0; i < count && r == 0; i++) {
		struct symbol *symbol = &symbols[i];
		char file[MAX_SYMBOL_SIZE];

		if (!go_functions_get(&table, go_functions_search(&table, addresses[i]), &function) ||
		    addresses[i] < function.start || addresses[i] >= function.end || !function.name[0])
			continue;

		symbol->start = function.start;
		symbol->line =
			names_only ? 0 : find_line(&lines, &table.entries, &function, addresses[i], file);
		r = IN_TURN(keep_text(names, function.name, &symbol->name),
			    symbol->line ? keep_text(names, file, &symbol->file) : 0);
	}
	return r;
}
