#include "base/hash.h"

#include <string.h>
#include <sys/auxv.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static uint64_t seed;

__attribute__((constructor)) static void choose_seed(void)
{
	/* Hashed, because libc takes its stack guard from the same bytes. */
	seed = XXH3_64bits((const void *)getauxval(AT_RANDOM), 16);
}

uint64_t hash_bytes(const void *data, size_t size)
{
	return XXH3_64bits_withSeed(data, size, seed);
}

uint64_t hash_number(uint64_t number)
{
	return XXH3_64bits_withSeed(&number, sizeof(number), seed);
}

void hash_reseed(uint64_t value)
{
	seed = value;
}
