/* Searching the sorted addresses that a caller wants named. */
#pragma once

#include "base/cleanup.h"

/* The index of the first address that is not below `address`, or `count`. */
static inline size_t address_list_search(const uint64_t *addresses, size_t count, uint64_t address)
{
	size_t low = 0;

	/* Written so that it needs no branch on the data, which could not be predicted. */
	for (; count > 1; count -= count / 2)
		low += addresses[low + count / 2 - 1] < address ? count / 2 : 0;
	return low + (count && addresses[low] < address);
}

/* Tables of overlapping ranges could make matching quadratic. Past this many matches the rest is ignored. */
#define MAX_ADDRESS_MATCHES 4000000
