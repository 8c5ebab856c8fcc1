#include "kernel/spill.h"

#include <string.h>

#include "base/clock.h"

#define MAX_BYTES (16 << 20)
#define INTERVAL (20 * NS_PER_MS)

/* Each record follows its size, and like it is a multiple of 8 bytes. */
static int add_record(void *context, const void *record, size_t size)
{
	struct spill *spill = context;
	uint64_t padded = roundup(size, sizeof(padded));
	char *room = buffer_extend(&spill->records, sizeof(padded) + padded);

	if (!room)
		return -ENOMEM;

	memcpy(room, &padded, sizeof(padded));
	memcpy(room + sizeof(padded), record, size);
	return spill->records.size < MAX_BYTES ? 0 : -ENOBUFS;
}

static bool wait_for_stop(struct spill *spill)
{
	const struct timespec until = clock_timespec(clock_now(CLOCK_MONOTONIC) + INTERVAL);

	return sem_clockwait(&spill->stop, CLOCK_MONOTONIC, &until) == 0;
}

static void *run(void *context)
{
	struct spill *spill = context;

	while (!wait_for_stop(spill) && ring_read(spill->ring, ring_end(spill->ring), add_record, spill) == 0)
		continue;
	return NULL;
}

void spill_start(struct spill *spill, struct ring *ring)
{
	sem_init(&spill->stop, 0, 0);
	spill->ring = ring;
	spill->running = pthread_create(&spill->thread, NULL, run, spill) == 0;
}

void spill_stop(struct spill *spill)
{
	if (!TAKE(spill->running, false))
		return;

	sem_post(&spill->stop);
	pthread_join(spill->thread, NULL);
	sem_destroy(&spill->stop);
}

int spill_replay(struct spill *spill, record_callback callback, void *context)
{
	int r = buffer_status(&spill->records);
	uint64_t size;

	for (size_t at = 0; at < spill->records.size && r >= 0; at += sizeof(size) + size) {
		memcpy(&size, spill->records.data + at, sizeof(size));
		r = callback(context, spill->records.data + at + sizeof(size), size);
	}
	spill_clear(spill);
	return MIN(r, 0);
}

void spill_clear(struct spill *spill)
{
	buffer_clear(&spill->records);
}
