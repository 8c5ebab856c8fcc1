/*
 * Keeps the ring buffer from overflowing while its reader is busy naming frames, which can take longer than
 * the ring lasts at a high frequency. A thread moves the records to the heap, and does nothing else. A zeroed
 * spill is empty.
 */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "base/buffer.h"
#include "kernel/ring.h"

struct spill {
	bool running;
	struct ring *ring;
	pthread_t thread;
	sem_t stop;
	struct buffer records;
};

/* If no thread can be had, the ring is left to itself. */
void spill_start(struct spill *spill, struct ring *ring);
void spill_stop(struct spill *spill);

/* Hands over the records in order, until the result is negative, and empties the spill. */
int spill_replay(struct spill *spill, record_callback callback, void *context);
void spill_clear(struct spill *spill);
