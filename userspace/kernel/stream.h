/* Joins the ring buffer and the CPUs' side-band buffers into one stream, in order of time. */
#pragma once

#include "kernel/perf_events.h"
#include "kernel/programs.h"
#include "records.h"

/* A negative result ends stream_drain() with it. */
struct stream_handlers {
	void *context;
	int (*record)(void *context, const struct record *record, size_t size);
	int (*side_band)(void *context, const struct side_band_event *event);
};

struct stream;

/* Borrows `clocks`. `epoll_fd` becomes readable when the programs ask, or a side-band record comes. */
int stream_new(const struct programs *programs, struct perf_events *clocks, int epoll_fd,
	       const struct stream_handlers *handlers, struct stream **ret);
void stream_free(struct stream *stream);

/* Stops or restarts wake-ups for side-band records. Drain after restarting: one may have come unannounced. */
int stream_mute_side_band(struct stream *stream, bool mute);

/* Bracket long work with these, and the records that come meanwhile are kept for the next drain. */
void stream_hold(struct stream *stream);
void stream_release(struct stream *stream);

/* Hands over everything that happened before the call. */
int stream_drain(struct stream *stream);
