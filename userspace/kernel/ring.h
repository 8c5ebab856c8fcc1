/*
 * Reads the BPF ring buffer. libbpf's reader will not do: it goes on until the ring is empty, which a busy
 * host may never let it be, and in a 32-bit program it stops for good after 4 GiB.
 */
#pragma once

#include "base/cleanup.h"

/* A negative result stops the reading, after this record. */
typedef int (*record_callback)(void *context, const void *record, size_t size);

/* A zeroed one is closed. */
struct ring {
	uint64_t *consumer;
	const uint32_t *producer; /* its lower half, which is enough to measure distances */
	const char *data; /* its start is mapped again after its end, so that no record wraps */
	size_t size;
};

int ring_open(struct ring *ring, int map_fd, size_t size);
void ring_close(struct ring *ring);

/* Where the records so far end. */
uint32_t ring_end(const struct ring *ring);
/* Reads up to `end`, or to a record that is still being written. */
int ring_read(struct ring *ring, uint32_t end, record_callback callback, void *context);
