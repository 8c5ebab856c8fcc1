#include "daemon/output/stats.h"

#include <bpf/bpf.h>
#include <inttypes.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/procfs.h"
#include "daemon/output/destination.h"

#define FORMAT_VERSION 1

void stats_begin(struct stats *stats)
{
	stats->began = clock_now(CLOCK_MONOTONIC);
	stats->bpf_fd = bpf_enable_stats(BPF_STATS_RUN_TIME);
}

void stats_clear(struct stats *stats)
{
	if (stats->began)
		closep(&stats->bpf_fd);
	*stats = (struct stats){};
}

/* Not ru_maxrss, which may be the peak of whatever program started this one. */
static uint64_t peak_rss(void)
{
	int64_t kib = procfs_number(getpid(), "status", "VmHWM");

	return kib < 0 ? 0 : kib * 1024;
}

static void put_number(struct buffer *out, const char *name, uint64_t value)
{
	buffer_printf(out, ",\n  \"%s\": %" PRIu64, name, value);
}

static void put_time(struct buffer *out, const char *name, const struct timeval *time)
{
	put_number(out, name, time->tv_sec * NS_PER_SECOND + time->tv_usec * NS_PER_US);
}

static void put_span(struct buffer *out, const char *name, uint64_t from, uint64_t to)
{
	if (from && to)
		put_number(out, name, to - from);
	else
		buffer_printf(out, ",\n  \"%s\": null", name);
}

int stats_write(const struct stats *stats, const struct profiler_counters *counters, const char *path,
		struct failure *failure)
{
	_cleanup_(buffer_clear) struct buffer out = {};
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);

	buffer_printf(&out, "{\n  \"format_version\": %d", FORMAT_VERSION);
#define PUT_COUNTER(name, description) put_number(&out, #name, counters->name);
	PROFILER_COUNTERS(PUT_COUNTER)
	PROFILER_GAUGES(PUT_COUNTER)
#undef PUT_COUNTER
	put_time(&out, "user_ns", &usage.ru_utime);
	put_time(&out, "system_ns", &usage.ru_stime);
	put_number(&out, "peak_rss_bytes", peak_rss());
	put_span(&out, "startup_ns", stats->began, stats->started);
	put_span(&out, "first_sample_ns", stats->began, stats->first_sample);
	put_span(&out, "duration_ns", stats->started, stats->stopped);
	put_span(&out, "write_ns", stats->stopped, stats->written);
	buffer_puts(&out, "\n}\n");

	if (buffer_status(&out) < 0)
		return failure_set(failure, -ENOMEM, "cannot write %s: %m", path);
	return destination_write_text(path, out.data, failure);
}
