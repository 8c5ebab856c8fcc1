/*
 * One perf event on each CPU. Its ticks run the BPF program, and its buffer carries the side-band records
 * that tell of new executable mappings and of the start of an exec.
 */
#pragma once

#include "base/array.h"
#include "base/failure.h"
#include "elf/object_file.h"

struct side_band_event {
	uint64_t time;
	pid_t pid;
	char *path; /* owned; NULL when the process has begun an exec */
	struct mapped_file mapping; /* its `pid` is the thread's id */
};

typedef ARRAY(struct side_band_event) side_band_events;

struct perf_events;

/* With a `period` of 0 nothing ticks. */
int perf_events_new(size_t cpu_count, int program_fd, uint64_t period, struct perf_events **ret,
		    struct failure *failure);
void perf_events_free(struct perf_events *clocks);

/* Polls as readable, once, after each side-band record. */
int perf_events_fd(const struct perf_events *clocks);

int perf_events_enable(struct perf_events *clocks, bool enable);
/* An event dies when its CPU goes offline. This gives a new one to each CPU that is online and has none. */
void perf_events_revive(struct perf_events *clocks);

/* Appends what has arrived, in no order. */
int perf_events_read(struct perf_events *clocks, side_band_events *events);
uint64_t perf_events_records_read(const struct perf_events *clocks);
uint64_t perf_events_lost(const struct perf_events *clocks);
