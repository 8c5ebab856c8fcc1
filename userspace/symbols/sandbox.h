/*
 * A forked child that answers requests with a library that is not made for hostile input. It has little CPU
 * time and memory, cannot open any file or socket, and gives up root where it may. Whatever it held goes back
 * to the system when it stops.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

#define SANDBOX_FILES 2

/* A zeroed one is stopped. */
struct sandbox {
	pid_t pid;
	int socket_fd;
};

struct sandbox_job {
	int fds[SANDBOX_FILES]; /* the descriptors that the child keeps, or -1 */
	size_t memory; /* how much more it may allocate */
	/* These run in the child. `open` returns the context, or NULL to give up. */
	void *(*open)(const int fds[SANDBOX_FILES]);
	void (*answer)(void *context, const struct buffer *request, struct buffer *reply);
};

int sandbox_start(struct sandbox *sandbox, const struct sandbox_job *job);
/* Fails if the child has died, is stuck (-EAGAIN), or has more than `limit` bytes to say. */
int sandbox_ask(struct sandbox *sandbox, const void *request, size_t size, size_t limit,
		struct buffer *reply);
uint64_t sandbox_cpu_time(const struct sandbox *sandbox);
void sandbox_stop(struct sandbox *sandbox);
