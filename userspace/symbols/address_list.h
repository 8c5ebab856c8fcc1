/* Searching the sorted addresses that a caller wants named. */
#pragma once

#include "base/cleanup.h"

/* The index of the first address that is not below `address`, or `count`. */
static inline size_t address_list_search(const uint64_t *addresses, size_t count, uint64_t address)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (addresses[middle] < address)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

/* Tables of overlapping ranges could make matching quadratic. Past this many matches the rest is ignored. */
#define MAX_ADDRESS_MATCHES 4000000
