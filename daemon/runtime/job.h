/* One call that runs in a thread of its own, so that the event loop does not wait for it. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* A zeroed one is idle. It must not move. */
struct job {
	void (*run)(void *context);
	void *context;
	int done_fd;
	pthread_t thread;
	bool joinable;
	atomic_bool running;
};

/* The last call must have been joined. `done_fd` is an eventfd to write to at the end, or -1. */
void job_start(struct job *job, void (*run)(void *context), void *context, int done_fd);
/* Waits for the end, after which the caller may touch what the call used. Does nothing to an idle job. */
void job_join(struct job *job);
