/*
 * One perf event on each CPU. Its ticks run the BPF program, and its buffer carries the side-band records
 * that tell of new executable mappings and of the start of an exec.
 */
#pragma once

#include "base/array.h"
#include "base/failure.h"
#include "native/object_file.h"

struct side_band_event {
	uint64_t time;
	pid_t pid;
	char *path; /* owned; NULL when the process has begun an exec */
	struct mapped_file mapping; /* its `pid` is the thread's id */
};

typedef ARRAY(struct side_band_event) side_band_events;

struct clocks;

/* With a `period` of 0 nothing ticks. */
int clocks_new(size_t cpu_count, int program_fd, uint64_t period, struct clocks **ret,
	       struct failure *failure);
void clocks_free(struct clocks *clocks);

/* Polls as readable, once, after each side-band record. */
int clocks_fd(const struct clocks *clocks);

int clocks_enable(struct clocks *clocks, bool enable);
/* An event dies when its CPU goes offline. This gives a new one to each CPU that is online and has none. */
void clocks_revive(struct clocks *clocks);

/* Appends what has arrived, in no order. */
int clocks_read(struct clocks *clocks, side_band_events *events);
uint64_t clocks_records_read(const struct clocks *clocks);
uint64_t clocks_events_lost(const struct clocks *clocks);
