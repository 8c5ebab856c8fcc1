/* Joins the ring buffer, the CPUs' side-band buffers and the unsent time into one stream, in order of time. */
#pragma once

#include "kernel/perf_events.h"
#include "kernel/programs.h"

struct stream;

/* Borrows both. */
int stream_new(struct programs *programs, struct perf_events *events, struct stream **ret);
void stream_free(struct stream *stream);

/* These are as kernel.h describes them. */
int stream_fd(const struct stream *stream);
int stream_drain(struct stream *stream, record_handler handler, void *context);
