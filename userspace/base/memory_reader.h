/* A process's memory, wherever it is kept: in the living process, in a copy of a stack, or in a recording. */
#pragma once

#include "base/cleanup.h"

/* The first member of each kind of reader. */
struct memory_reader {
	bool (*read)(struct memory_reader *reader, uint64_t address, void *out, size_t size);
};

/* Reads all of `size` bytes, or fails. */
static inline bool memory_read(struct memory_reader *reader, uint64_t address, void *out, size_t size)
{
	return reader->read(reader, address, out, size);
}
