/*
 * kallsyms gives no sizes: a function ends where the next symbol starts. An entry without a name marks where
 * code ends, so that what lies beyond is not given the nearest name.
 */
#include "symbols/kallsyms.h"

#include <string.h>

#include "base/text.h"

#define BLOCK_ENTRIES 64
/* The kernel's own symbols come sorted, and need not all wait. */
#define MAX_PENDING_OF_KERNEL 4096
#define SMALLEST_PAGE 4096

struct kallsyms_entry {
	uint64_t address;
	uint32_t name; /* in `pending_names` */
};

struct kallsyms_block {
	uint64_t first, last;
	size_t count;
	char *packed; /* for each entry: a uint32_t from `first`, the length shared, the rest of the name */
};

static int compare_entries(const void *a, const void *b)
{
	const struct kallsyms_entry *left = a, *right = b;

	return COMPARE(left->address, right->address) ?: COMPARE(left->name, right->name);
}

static int compare_blocks(const void *a, const void *b)
{
	const struct kallsyms_block *left = a, *right = b;

	return COMPARE(left->first, right->first);
}

static int add_entry(struct kallsyms *table, uint64_t address, const char *name, size_t length)
{
	struct kallsyms_entry entry = { address, table->pending_names.size };

	buffer_append(&table->pending_names, name, length);
	buffer_append(&table->pending_names, "", 1);
	return buffer_status(&table->pending_names) ?: array_push(&table->pending, entry);
}

static const char *name_of(const struct kallsyms *table, size_t index)
{
	return table->pending_names.data + table->pending.items[index].name;
}

/* Of the symbols at one address, the kernel's own backtraces show the first. One end of code is enough. */
static void drop_redundant(struct kallsyms *table)
{
	struct kallsyms_entry *entries = table->pending.items;
	size_t kept = 0;

	for (size_t i = 0; i < table->pending.count; i++) {
		bool alias = kept && entries[kept - 1].address == entries[i].address;
		bool after_end = kept && !*name_of(table, kept - 1);

		if (alias && after_end)
			entries[kept - 1] = entries[i];
		else if (!alias && (!after_end || *name_of(table, i)))
			entries[kept++] = entries[i];
	}
	table->pending.count = kept;
}

/* Packs the entries from `*next` on, as many as a block takes. */
static int add_block(struct kallsyms *table, size_t *next)
{
	struct kallsyms_block block = { .first = table->pending.items[*next].address };
	_cleanup_(buffer_clear) struct buffer packed = {};
	const char *previous = "";

	for (; *next < table->pending.count && block.count < BLOCK_ENTRIES; ++*next, block.count++) {
		uint64_t address = table->pending.items[*next].address;
		uint32_t offset = address - block.first;
		const char *name = name_of(table, *next);
		uint8_t shared = 0;

		if (offset != address - block.first)
			break;
		while (shared < UINT8_MAX && name[shared] && name[shared] == previous[shared])
			shared++;

		buffer_append(&packed, &offset, sizeof(offset));
		buffer_append(&packed, &shared, sizeof(shared));
		buffer_append(&packed, name + shared, strlen(name + shared) + 1);
		block.last = address;
		previous = name;
	}

	block.packed = packed.failed || !packed.size ? NULL : malloc(packed.size);
	if (!block.packed || array_push(&table->blocks, block) < 0) {
		free(block.packed);
		return -ENOMEM;
	}
	memcpy(block.packed, packed.data, packed.size);
	return 0;
}

static int pack_pending(struct kallsyms *table, bool ends_module)
{
	size_t count = table->pending.count;
	int r = 0;

	array_sort(&table->pending, compare_entries);
	/* No other module starts in the same page. */
	if (ends_module && count) {
		uint64_t next_page = (table->pending.items[count - 1].address | (SMALLEST_PAGE - 1)) + 1;

		r = add_entry(table, next_page ?: UINT64_MAX, "", 0);
	}

	drop_redundant(table);
	for (size_t next = 0; next < table->pending.count && r == 0;)
		r = add_block(table, &next);

	table->pending.count = 0;
	buffer_truncate(&table->pending_names, 0);
	return r;
}

static bool marks_section(const char *name)
{
	static const char *const marks[] = { "_text", "_stext", "_etext", "_sinittext", "_einittext" };

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		if (strcmp(name, marks[i]) == 0)
			return true;
	return text_ends_with(name, "_text_start") || text_ends_with(name, "_text_end");
}

/* Mapping symbols, local labels and the padding before a function. */
static bool is_label(const char *name)
{
	return name[0] == '$' || text_starts_with(name, ".L") || text_starts_with(name, "__pfx_");
}

/* "ffffffffc0a01000 t name\t[module]" */
int kallsyms_add_line(struct kallsyms *table, const char *line)
{
	char *rest;
	uint64_t address = strtoull(line, &rest, 16);
	const char *name, *module;
	size_t length;

	if (!address || rest[0] != ' ' || !rest[1] || rest[2] != ' ')
		return 0;

	table->has_addresses = true;
	name = rest + 3;
	length = strcspn(name, "\t");
	module = name + length;
	/* BPF programs come and go, between others that are not listed, so their extents cannot be told. */
	if (is_label(name) || strcmp(module, "\t[bpf]") == 0)
		return 0;

	if (strncmp(module, table->module, sizeof(table->module) - 1) != 0) {
		if (pack_pending(table, true) < 0)
			return -ENOMEM;
		snprintf(table->module, sizeof(table->module), "%s", module);
	} else if (!*module && table->pending.count >= MAX_PENDING_OF_KERNEL &&
		   table->pending.items[table->pending.count - 1].address != address &&
		   pack_pending(table, false) < 0) {
		return -ENOMEM;
	}

	if (!strchr("tTwW", rest[1]) || marks_section(name))
		length = 0;
	return add_entry(table, address, name, MIN(length, KALLSYMS_NAME_SIZE - 1));
}

int kallsyms_finish(struct kallsyms *table)
{
	int r = pack_pending(table, true);

	array_clear(&table->pending);
	buffer_clear(&table->pending_names);
	array_sort(&table->blocks, compare_blocks);
	return r;
}

void kallsyms_clear(struct kallsyms *table)
{
	ARRAY_FOREACH(block, &table->blocks)
		free(block->packed);
	array_clear(&table->blocks);
	array_clear(&table->pending);
	buffer_clear(&table->pending_names);
	*table = (struct kallsyms){};
}

/* The last entry at or before the address. */
static uint64_t unpack(const struct kallsyms_block *block, uint64_t address, char name[KALLSYMS_NAME_SIZE])
{
	const char *at = block->packed;
	uint64_t start = block->first;

	for (size_t i = 0; i < block->count; i++) {
		const char *rest = at + sizeof(uint32_t) + 1;
		size_t size = strlen(rest) + 1;
		uint32_t offset;

		memcpy(&offset, at, sizeof(offset));
		if (block->first + offset > address)
			break;

		start = block->first + offset;
		memcpy(name + (uint8_t)rest[-1], rest, size);
		at = rest + size;
	}
	return start;
}

/* One module's code can lie between another's code and data, so blocks may overlap. */
bool kallsyms_find(const struct kallsyms *table, uint64_t address, uint64_t *ret_start,
		   char name[KALLSYMS_NAME_SIZE])
{
	uint64_t best = 0;

	for (size_t i = table->blocks.count; i > 0; i--) {
		const struct kallsyms_block *block = &table->blocks.items[i - 1];
		char candidate[KALLSYMS_NAME_SIZE] = "";
		uint64_t start;

		if (block->first > address || block->last < best)
			continue;

		start = unpack(block, address, candidate);
		if (start > best || (start == best && !name[0])) {
			best = start;
			memcpy(name, candidate, sizeof(candidate));
		}
	}

	if (!best || !name[0])
		return false;
	*ret_start = best;
	return true;
}
