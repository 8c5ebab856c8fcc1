#include "profile/sample_table.h"

int sample_table_add(struct sample_table *table, uint32_t owner, uint32_t stack, uint64_t value)
{
	uint32_t number = pair_index_find(&table->index, PAIR_ITEMS(&table->entries), owner, stack);

	if (number) {
		table->entries.items[number - 1].value += value;
		return 0;
	}

	if (array_push(&table->entries, (struct sample_entry){ owner, stack, value }) < 0)
		return -ENOMEM;
	if (pair_index_add(&table->index, PAIR_ITEMS(&table->entries), table->entries.count - 1) < 0) {
		table->entries.count--;
		return -ENOMEM;
	}
	return 0;
}

bool sample_table_has(const struct sample_table *table, uint32_t owner, uint32_t stack)
{
	return pair_index_find(&table->index, PAIR_ITEMS(&table->entries), owner, stack);
}

size_t sample_table_memory(const struct sample_table *table)
{
	return table->entries.count * sizeof(struct sample_entry) + table->index.size * sizeof(uint32_t);
}

void sample_table_clear(struct sample_table *table)
{
	array_clear(&table->entries);
	free(table->index.slots);
	*table = (struct sample_table){};
}
