#include "kernel/stream.h"

#include <string.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "kernel/spill.h"

struct stream {
	struct ring ring;
	struct perf_events *clocks;
	struct stream_handlers handlers;
	int epoll_fd;
	struct spill spill;
	side_band_events events; /* by time */
	size_t delivered; /* how many of them */
};

DEFINE_CLEANUP(struct stream *, stream_free)

static int compare_events(const void *a, const void *b)
{
	return COMPARE(((const struct side_band_event *)a)->time, ((const struct side_band_event *)b)->time);
}

static int read_side_band(struct stream *stream)
{
	side_band_events *events = &stream->events;
	int r;

	if (stream->delivered) {
		events->count -= stream->delivered;
		memmove(events->items, events->items + stream->delivered,
			events->count * sizeof(*events->items));
		stream->delivered = 0;
	}

	r = perf_events_read(stream->clocks, events);
	array_sort(events, compare_events);
	return r;
}

static int deliver_side_band(struct stream *stream, uint64_t until)
{
	int r = 0;

	while (r >= 0 && stream->delivered < stream->events.count &&
	       stream->events.items[stream->delivered].time <= until) {
		struct side_band_event *event = &stream->events.items[stream->delivered++];

		r = stream->handlers.side_band(stream->handlers.context, event);
		free(event->path);
	}
	return MIN(r, 0);
}

static int deliver(void *context, const void *data, size_t size)
{
	const struct record *record = data;
	struct stream *stream = context;
	int r = deliver_side_band(stream, record->time);

	return r < 0 ? r : stream->handlers.record(stream->handlers.context, record, size);
}

int stream_new(const struct programs *programs, struct perf_events *clocks, int epoll_fd,
	       const struct stream_handlers *handlers, struct stream **ret)
{
	_cleanup_(stream_freep) struct stream *stream = calloc(1, sizeof(*stream));
	struct epoll_event readable = { .events = EPOLLIN };
	int r;

	if (!stream)
		return -ENOMEM;

	stream->clocks = clocks;
	stream->handlers = *handlers;
	stream->epoll_fd = epoll_fd;
	r = ring_open(&stream->ring, programs->ring, programs->ring_size);
	if (r < 0)
		return r;
	if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, programs->ring, &readable) < 0 ||
	    epoll_ctl(epoll_fd, EPOLL_CTL_ADD, perf_events_fd(clocks), &readable) < 0)
		return -errno;

	*ret = TAKE_PTR(stream);
	return 0;
}

void stream_free(struct stream *stream)
{
	if (!stream)
		return;

	for (size_t i = stream->delivered; i < stream->events.count; i++)
		free(stream->events.items[i].path);
	array_clear(&stream->events);
	spill_clear(&stream->spill);
	ring_close(&stream->ring);
	free(stream);
}

int stream_mute_side_band(struct stream *stream, bool mute)
{
	struct epoll_event event = { .events = mute ? 0 : EPOLLIN };

	return epoll_ctl(stream->epoll_fd, EPOLL_CTL_MOD, perf_events_fd(stream->clocks), &event) < 0 ?
		       -errno :
		       0;
}

void stream_hold(struct stream *stream)
{
	spill_start(&stream->spill, &stream->ring);
}

void stream_release(struct stream *stream)
{
	spill_stop(&stream->spill);
}

int stream_drain(struct stream *stream)
{
	/* In this order, whatever came before an event that is handed over has been read too. */
	uint64_t now = clock_now(CLOCK_MONOTONIC);
	uint32_t end = ring_end(&stream->ring);

	return IN_TURN(read_side_band(stream), spill_replay(&stream->spill, deliver, stream),
		       ring_read(&stream->ring, end, deliver, stream), deliver_side_band(stream, now));
}
