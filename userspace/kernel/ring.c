#include "kernel/ring.h"

#include <linux/bpf.h>
#include <sys/mman.h>

#include "records.h"

#define FLAGS (BPF_RINGBUF_BUSY_BIT | BPF_RINGBUF_DISCARD_BIT)

static size_t readable_size(size_t size)
{
	return getpagesize() + size + BPF_RINGBUF_HDR_SZ + MAX_RECORD_SIZE;
}

/* The map is a page for the consumer's position, one for the producer's, and the data. */
int ring_open(struct ring *ring, int map_fd, size_t size)
{
	size_t page = getpagesize();
	void *mine, *theirs;

	mine = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, map_fd, 0);
	if (mine == MAP_FAILED)
		return -errno;
	ring->consumer = mine;

	theirs = mmap(NULL, readable_size(size), PROT_READ, MAP_SHARED, map_fd, (off_t)page);
	if (theirs == MAP_FAILED)
		return -errno;
	ring->producer = theirs;
	ring->data = (const char *)theirs + page;
	ring->size = size;
	return 0;
}

void ring_close(struct ring *ring)
{
	if (ring->consumer)
		munmap(ring->consumer, getpagesize());
	if (ring->producer)
		munmap((void *)ring->producer, readable_size(ring->size));
	*ring = (struct ring){};
}

uint32_t ring_end(const struct ring *ring)
{
	return __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE);
}

int ring_read(struct ring *ring, uint32_t end, record_callback callback, void *context)
{
	uint64_t position = *ring->consumer;
	int r = 0;

	while ((uint32_t)position != end && r >= 0) {
		const char *header = ring->data + (position & (ring->size - 1));
		uint32_t word = __atomic_load_n((const uint32_t *)header, __ATOMIC_ACQUIRE),
			 size = word & ~FLAGS;

		if (word & BPF_RINGBUF_BUSY_BIT)
			break;
		if (!(word & BPF_RINGBUF_DISCARD_BIT))
			r = callback(context, header + BPF_RINGBUF_HDR_SZ, size);

		position += BPF_RINGBUF_HDR_SZ + roundup(size, 8);
		__atomic_store_n(ring->consumer, position, __ATOMIC_RELEASE);
	}
	return MIN(r, 0);
}
