/* The hash behind every container. Targets choose most keys, so it is seeded at random on each run. */
#pragma once

#include <stddef.h>
#include <stdint.h>

uint64_t hash_bytes(const void *data, size_t size);
uint64_t hash_number(uint64_t number);

/* For processes that must agree on hashes. No container may hold anything yet. */
void hash_reseed(uint64_t value);
