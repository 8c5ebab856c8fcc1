/* Joins the ring buffer and the CPUs' side-band buffers into one stream of records, in order of time. */
#pragma once

#include "kernel/perf_events.h"
#include "kernel/programs.h"

struct stream;

/* Borrows `events`. */
int stream_new(const struct programs *programs, struct perf_events *events, struct stream **ret);
void stream_free(struct stream *stream);

/* These are as kernel.h describes them. */
int stream_fd(const struct stream *stream);
int stream_drain(struct stream *stream, record_handler handler, void *context);
int stream_mute_side_band(struct stream *stream, bool allowed);
