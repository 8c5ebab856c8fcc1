#include "base/array.h"

#include <string.h>

#define MIN_BYTES ((size_t)64)

int array_grow(void *items, size_t *capacity, size_t total, size_t item_size)
{
	size_t grown;
	void *memory;

	if (total <= *capacity)
		return 0;

	grown = MAX(MAX(total, *capacity + *capacity / 2), MAX(MIN_BYTES / item_size, (size_t)4));
	memcpy(&memory, items, sizeof(memory));
	memory = reallocarray(memory, grown, item_size);
	if (!memory)
		return -ENOMEM;

	memcpy(items, &memory, sizeof(memory));
	*capacity = grown;
	return 0;
}

void array_clear(void *array)
{
	ARRAY(void) any;

	memcpy(&any, array, sizeof(any));
	free(any.items);
	memset(array, 0, sizeof(any));
}
