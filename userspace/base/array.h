/* A growable array of any type. A zeroed one is empty; growing it moves the items. */
#pragma once

#include "base/cleanup.h"

#define ARRAY(type)              \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

/* Makes room for `total` items. Returns 0 or -ENOMEM. */
#define array_reserve(array, total) \
	array_grow(&(array)->items, &(array)->capacity, (total), sizeof(*(array)->items))

/* Returns 0 or -ENOMEM. */
#define array_push(array, ...)                                          \
	({                                                              \
		int pushed_ = array_reserve(array, (array)->count + 1); \
		if (pushed_ == 0)                                       \
			(array)->items[(array)->count++] = __VA_ARGS__; \
		pushed_;                                                \
	})

#define array_sort(array, compare) \
	((array)->count ? qsort((array)->items, (array)->count, sizeof(*(array)->items), compare) : (void)0)

#define ARRAY_FOREACH(item, array)                                                                           \
	for (typeof(&*(array)->items) item = (array)->items; item && item < (array)->items + (array)->count; \
	     item++)

/* -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

int array_grow(void *items, size_t *capacity, size_t total, size_t item_size);

/* Frees the items of any ARRAY() and empties it. Suits _cleanup_(). */
void array_clear(void *array);
