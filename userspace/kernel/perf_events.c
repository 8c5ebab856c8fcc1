#include "kernel/perf_events.h"

#include <linux/perf_event.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "kernel/host.h"

/* Several hundred mappings. */
#define SIDE_BAND_SIZE (128 * 1024)

struct clock {
	int fd;
	struct perf_event_mmap_page *buffer;
	uint64_t time_enabled; /* at the last look */
};

struct perf_events {
	struct perf_event_attr attributes;
	int program_fd, epoll_fd;
	size_t page_size;
	uint64_t records, lost;
	size_t count;
	struct clock all[];
};

/* The records of perf_event_open(2). Each ends in its time, which sample_id_all asks for. */
union side_band_record {
	struct perf_event_header header;
	struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		uint64_t address, length, offset;
		uint32_t major, minor;
		uint64_t inode, generation;
		uint32_t protection, flags;
		char path[PATH_MAX + 16];
	} mmap;
	struct {
		struct perf_event_header header;
		uint32_t pid;
	} comm;
	struct {
		struct perf_event_header header;
		uint64_t id, count;
	} lost;
};

DEFINE_CLEANUP(struct perf_events *, perf_events_free)

static void close_clock(struct perf_events *clocks, struct clock *clock)
{
	if (clock->buffer)
		munmap(clock->buffer, clocks->page_size + SIDE_BAND_SIZE);
	closep(&clock->fd);
	*clock = (struct clock){ .fd = -1 };
}

/* -ENODEV if the CPU is offline. */
static int open_clock(struct perf_events *clocks, size_t cpu)
{
	_cleanup_close_ int fd = (int)syscall(SYS_perf_event_open, &clocks->attributes, -1, (int)cpu, -1,
					      PERF_FLAG_FD_CLOEXEC);
	void *buffer;

	if (fd < 0)
		return -errno;
	if (clocks->attributes.sample_period && ioctl(fd, PERF_EVENT_IOC_SET_BPF, clocks->program_fd) < 0)
		return -errno;
	if (epoll_ctl(clocks->epoll_fd, EPOLL_CTL_ADD, fd,
		      &(struct epoll_event){ .events = EPOLLIN | EPOLLET }) < 0)
		return -errno;

	buffer = mmap(NULL, clocks->page_size + SIDE_BAND_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (buffer == MAP_FAILED)
		return -errno;

	clocks->all[cpu] = (struct clock){ .fd = TAKE_FD(fd), .buffer = buffer };
	return 0;
}

static int explain(int error, struct failure *failure)
{
	long paranoid = host_sysctl("kernel/perf_event_paranoid", 2);

	if (error != -EACCES && error != -EPERM) {
		failure_set(failure, error, "cannot open a perf event: %m");
		failure_advise(failure, "The kernel needs CONFIG_PERF_EVENTS and CONFIG_BPF_EVENTS.");
		return error;
	}

	failure_set(failure, error, "cannot open a perf event: permission denied");
	if (paranoid > 2)
		failure_advise(failure,
			       "kernel.perf_event_paranoid is %ld, which needs CAP_SYS_ADMIN. Run as root, "
			       "or set it to 2.",
			       paranoid);
	else
		failure_advise(
			failure,
			"That needs CAP_PERFMON, and CAP_IPC_LOCK if `ulimit -l` is low. Run as root.");
	return error;
}

/* Above the limit the kernel would hold ticks back without a word. */
static int check_rate(uint64_t period, struct failure *failure)
{
	long limit = host_sysctl("kernel/perf_event_max_sample_rate", LONG_MAX);

	if (!period || NS_PER_SECOND / period <= (uint64_t)limit)
		return 0;

	failure_set(failure, -ERANGE, "the frequency is above this kernel's limit of %ld Hz", limit);
	failure_advise(failure, "Choose a lower one, or raise kernel.perf_event_max_sample_rate.");
	return -ERANGE;
}

int perf_events_new(size_t cpu_count, int program_fd, uint64_t period, struct perf_events **ret,
		    struct failure *failure)
{
	_cleanup_(perf_events_freep) struct perf_events *clocks =
		calloc(1, sizeof(*clocks) + cpu_count * sizeof(struct clock));
	int r;

	if (!clocks)
		return failure_set(failure, -ENOMEM, "%m");
	clocks->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (clocks->epoll_fd < 0)
		return failure_set(failure, -errno, "cannot watch the perf events: %m");
	r = check_rate(period, failure);
	if (r < 0)
		return r;

	clocks->program_fd = program_fd;
	clocks->page_size = sysconf(_SC_PAGESIZE);
	clocks->attributes = (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = period ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_DUMMY,
		.sample_period = period,
		.sample_type = PERF_SAMPLE_TIME,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
		.disabled = 1,
		.exclude_idle = 1,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.comm_exec = 1,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		/* wakeup_events counts only samples, so side-band records would wake nobody. */
		.watermark = 1,
		.wakeup_watermark = 1,
	};

	while (clocks->count < cpu_count) {
		clocks->all[clocks->count++].fd = -1;
		r = open_clock(clocks, clocks->count - 1);
		if (r < 0 && r != -ENODEV)
			return explain(r, failure);
	}

	*ret = TAKE_PTR(clocks);
	return 0;
}

void perf_events_free(struct perf_events *clocks)
{
	if (!clocks)
		return;

	for (size_t i = 0; i < clocks->count; i++)
		close_clock(clocks, &clocks->all[i]);
	closep(&clocks->epoll_fd);
	free(clocks);
}

int perf_events_fd(const struct perf_events *clocks)
{
	return clocks->epoll_fd;
}

int perf_events_enable(struct perf_events *clocks, bool enable)
{
	clocks->attributes.disabled = !enable;
	for (size_t i = 0; i < clocks->count; i++)
		if (clocks->all[i].fd >= 0 &&
		    ioctl(clocks->all[i].fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) < 0)
			return -errno;
	return 0;
}

static bool is_alive(struct clock *clock)
{
	struct {
		uint64_t value, time_enabled;
	} reading;

	if (clock->fd < 0 || read(clock->fd, &reading, sizeof(reading)) != sizeof(reading))
		return false;
	return TAKE(clock->time_enabled, reading.time_enabled) != reading.time_enabled;
}

void perf_events_revive(struct perf_events *clocks)
{
	for (size_t i = 0; i < clocks->count && !clocks->attributes.disabled; i++) {
		if (is_alive(&clocks->all[i]))
			continue;
		close_clock(clocks, &clocks->all[i]);
		/* Until it is open, the CPU's mappings go unseen. */
		clocks->lost += open_clock(clocks, i) == 0;
	}
}

static int add_event(const union side_band_record *record, side_band_events *events)
{
	struct side_band_event event = { .pid = (pid_t)record->comm.pid };

	/* 0 is a process outside this PID namespace. */
	if (event.pid <= 0)
		return 0;
	if (array_reserve(events, events->count + 1) < 0)
		return -ENOMEM;

	memcpy(&event.time, (const char *)record + record->header.size - sizeof(event.time),
	       sizeof(event.time));
	if (record->header.type == PERF_RECORD_MMAP2) {
		event.path = strndup(record->mmap.path, PATH_MAX);
		if (!event.path)
			return -ENOMEM;
		event.mapping = (struct mapped_file){
			.pid = (pid_t)record->mmap.tid,
			.start = record->mmap.address,
			.end = record->mmap.address + record->mmap.length,
			.offset = record->mmap.inode ? record->mmap.offset : 0,
			.device = makedev(record->mmap.major, record->mmap.minor),
			.inode = record->mmap.inode,
			.path = event.path,
		};
	}

	events->items[events->count++] = event;
	return 0;
}

/* A record may wrap around the end of the buffer. */
static void copy_out(const struct perf_events *clocks, const struct clock *clock, uint64_t at, void *out,
		     size_t size)
{
	const char *data = (const char *)clock->buffer + clocks->page_size;
	size_t offset = at % SIDE_BAND_SIZE, first = MIN(size, SIDE_BAND_SIZE - offset);

	memcpy(out, data + offset, first);
	memcpy((char *)out + first, data, size - first);
}

static int read_clock(struct perf_events *clocks, struct clock *clock, side_band_events *events)
{
	uint64_t head = __atomic_load_n(&clock->buffer->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = clock->buffer->data_tail;
	union side_band_record record;
	int r = 0;

	/* A 32-bit kernel's head wraps at 32 bits. */
	for (; (uint32_t)tail != (uint32_t)head && r == 0; tail += record.header.size) {
		copy_out(clocks, clock, tail, &record.header, sizeof(record.header));
		copy_out(clocks, clock, tail, &record, MIN((size_t)record.header.size, sizeof(record)));

		clocks->records++;
		if (record.header.type == PERF_RECORD_LOST)
			clocks->lost += record.lost.count;
		else if (record.header.type == PERF_RECORD_MMAP2 ||
			 (record.header.type == PERF_RECORD_COMM &&
			  record.header.misc & PERF_RECORD_MISC_COMM_EXEC))
			r = add_event(&record, events);
	}

	__atomic_store_n(&clock->buffer->data_tail, tail, __ATOMIC_RELEASE);
	return r;
}

int perf_events_read(struct perf_events *clocks, side_band_events *events)
{
	int r = 0;

	for (size_t i = 0; i < clocks->count && r == 0; i++)
		if (clocks->all[i].buffer)
			r = read_clock(clocks, &clocks->all[i], events);
	return r;
}

uint64_t perf_events_records_read(const struct perf_events *clocks)
{
	return clocks->records;
}

uint64_t perf_events_lost(const struct perf_events *clocks)
{
	return clocks->lost;
}
