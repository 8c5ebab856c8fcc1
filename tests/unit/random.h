/* Numbers that are the same for a seed on every machine. */
#pragma once

#include <stdint.h>

static inline uint32_t random_below(uint64_t *seed, uint32_t limit)
{
	*seed = *seed * 6364136223846793005U + 1442695040888963407U;
	return (*seed >> 33) % limit;
}
