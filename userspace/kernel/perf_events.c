#include "kernel/perf_events.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/hash.h"
#include "kernel/host.h"
#include "kernel/tick_periods.h"

/* Several hundred mappings. */
#define SIDE_BAND_SIZE (128 * 1024)

/* These come after the clocks for ticks. */
#define LOOK_CLOCK CLOCKS_PER_CPU
#define FAULT_EVENT (LOOK_CLOCK + 1)

struct cpu_event {
	int fds[FAULT_EVENT + 1]; /* -1 for each that is not open */
	struct perf_event_mmap_page *buffer;
	uint64_t time_enabled; /* at the last look */
};

struct perf_events {
	struct perf_event_attr attributes;
	int program_fd, epoll_fd;
	int limit_fd; /* to open it would cost more than the rest of a draw */
	struct event_program looks, faults;
	uint64_t period; /* that was asked for, or 0 */
	uint64_t allowed_period; /* that, or as near as the kernel allows */
	uint64_t lifetime; /* of the periods that are in force */
	size_t page_size;
	uint64_t whole_since, lost;
	size_t count;
	struct cpu_event all[];
};

/* The records of perf_event_open(2). Each ends in its time, which sample_id_all asks for. */
union perf_record {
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
		uint32_t pid, tid;
		char name[TASK_NAME_SIZE];
	} comm;
	struct {
		struct perf_event_header header;
		uint64_t id, count;
	} lost;
};

static const struct cpu_event no_event = { .fds = { -1, -1, -1, -1 } };

DEFINE_CLEANUP(struct perf_events *, perf_events_free)

static uint64_t random_number(void)
{
	return hash_number(clock_now(CLOCK_MONOTONIC));
}

static void close_event(struct perf_events *events, struct cpu_event *event)
{
	if (event->buffer)
		munmap(event->buffer, events->page_size + SIDE_BAND_SIZE);
	for (size_t clock = 0; clock < ARRAY_SIZE(event->fds); clock++)
		closep(&event->fds[clock]);
	*event = no_event;
}

static int open_counter(struct perf_event_attr *attributes, size_t cpu, struct event_program program,
			int *ret)
{
	attributes->sample_period = program.period;
	*ret = (int)syscall(SYS_perf_event_open, attributes, -1, (int)cpu, -1, PERF_FLAG_FD_CLOEXEC);
	if (*ret < 0 || (program.period && ioctl(*ret, PERF_EVENT_IOC_SET_BPF, program.fd) < 0))
		return -errno;
	return 0;
}

static int open_clock(const struct perf_events *events, size_t cpu, struct event_program program,
		      bool side_band, int *ret)
{
	struct perf_event_attr attributes = events->attributes;

	attributes.config = program.period ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_DUMMY;
	attributes.mmap = attributes.mmap2 = attributes.comm = attributes.comm_exec = side_band;
	return open_counter(&attributes, cpu, program, ret);
}

/* The kernel never throttles an event whose period is 1. It would read the clock for each, if asked for the time. */
static int open_faults(const struct perf_events *events, size_t cpu, int *ret)
{
	struct perf_event_attr attributes = events->attributes;

	attributes.config = PERF_COUNT_SW_PAGE_FAULTS_MIN;
	attributes.sample_type = PERF_SAMPLE_ADDR;
	return open_counter(&attributes, cpu, events->faults, ret);
}

static int map_side_band(const struct perf_events *events, struct cpu_event *event)
{
	void *buffer;

	if (epoll_ctl(events->epoll_fd, EPOLL_CTL_ADD, event->fds[0],
		      &(struct epoll_event){ .events = EPOLLIN | EPOLLET }) < 0)
		return -errno;

	buffer = mmap(NULL, events->page_size + SIDE_BAND_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
		      event->fds[0], 0);
	if (buffer == MAP_FAILED)
		return -errno;
	event->buffer = buffer;
	return 0;
}

/* -ENODEV if the CPU is offline. */
static int open_event(struct perf_events *events, size_t cpu)
{
	struct cpu_event *event = &events->all[cpu];
	uint64_t periods[CLOCKS_PER_CPU] = {};
	int r;

	*event = no_event;
	if (events->period)
		tick_periods_draw(events->allowed_period, events->lifetime, random_number(), periods);

	r = IN_TURN(open_clock(events, cpu, (struct event_program){ events->program_fd, periods[0] }, true,
			       &event->fds[0]),
		    events->period ?
			    open_clock(events, cpu, (struct event_program){ events->program_fd, periods[1] },
				       false, &event->fds[1]) :
			    0,
		    events->looks.period ?
			    open_clock(events, cpu, events->looks, false, &event->fds[LOOK_CLOCK]) :
			    0,
		    events->faults.period ? open_faults(events, cpu, &event->fds[FAULT_EVENT]) : 0,
		    map_side_band(events, event));
	if (r < 0)
		close_event(events, event);
	return r;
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

/* Above this the kernel would hold ticks back without a word. It lowers it when any profiler's are slow. */
static long rate_limit(const struct perf_events *events)
{
	char text[32] = "";
	long limit = pread(events->limit_fd, text, sizeof(text) - 1, 0) > 0 ? strtol(text, NULL, 10) :
									      (long)NS_PER_SECOND;

	return MAX(limit, 1L);
}

static int check_rate(long limit, uint64_t period, struct failure *failure)
{
	if (!period || NS_PER_SECOND / period <= (uint64_t)limit)
		return 0;

	failure_set(failure, -ERANGE, "the frequency is above this kernel's limit of %ld Hz", limit);
	failure_advise(failure, "Choose a lower one, or raise kernel.perf_event_max_sample_rate.");
	return -ERANGE;
}

int perf_events_new(size_t cpu_count, const struct event_programs *programs, struct perf_events **ret,
		    struct failure *failure)
{
	_cleanup_(perf_events_freep) struct perf_events *events =
		calloc(1, sizeof(*events) + cpu_count * sizeof(struct cpu_event));
	int r;

	if (!events)
		return failure_set(failure, -ENOMEM, "%m");
	events->limit_fd = open("/proc/sys/kernel/perf_event_max_sample_rate", O_RDONLY | O_CLOEXEC);
	events->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (events->epoll_fd < 0)
		return failure_set(failure, -errno, "cannot watch the perf events: %m");
	r = check_rate(rate_limit(events), programs->ticks.period, failure);
	if (r < 0)
		return r;

	events->program_fd = programs->ticks.fd;
	events->looks = programs->looks;
	events->faults = programs->faults;
	events->period = events->allowed_period = programs->ticks.period;
	events->lifetime = UINT64_MAX;
	events->page_size = sysconf(_SC_PAGESIZE);
	events->attributes = (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = PERF_TYPE_SOFTWARE,
		.sample_type = PERF_SAMPLE_TIME,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
		.disabled = 1,
		.exclude_idle = 1,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		/* wakeup_events counts only samples, so side-band records would wake nobody. */
		.watermark = 1,
		.wakeup_watermark = programs->wake_for_each_record ? 1 : SIDE_BAND_SIZE / 8,
	};

	while (events->count < cpu_count) {
		r = open_event(events, events->count++);
		if (r < 0 && r != -ENODEV)
			return explain(r, failure);
	}

	*ret = TAKE_PTR(events);
	return 0;
}

void perf_events_free(struct perf_events *events)
{
	if (!events)
		return;

	for (size_t i = 0; i < events->count; i++)
		close_event(events, &events->all[i]);
	closep(&events->epoll_fd);
	closep(&events->limit_fd);
	free(events);
}

int perf_events_fd(const struct perf_events *events)
{
	return events->epoll_fd;
}

int perf_events_enable(struct perf_events *events, bool enable)
{
	if (enable == !events->attributes.disabled)
		return 0;

	events->attributes.disabled = !enable;
	for (size_t i = 0; i < events->count; i++)
		for (size_t clock = 0; clock < ARRAY_SIZE(no_event.fds); clock++)
			if (events->all[i].fds[clock] >= 0 &&
			    ioctl(events->all[i].fds[clock],
				  enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) < 0)
				return -errno;
	return 0;
}

uint64_t perf_events_vary(struct perf_events *events, struct clock_state *out)
{
	uint64_t shortest = NS_PER_SECOND / rate_limit(events);

	events->allowed_period = MAX(events->period, shortest);
	events->lifetime = tick_periods_lifetime(events->allowed_period, random_number());
	*out = (struct clock_state){
		.due = clock_now(CLOCK_MONOTONIC) + events->lifetime,
		.surplus_interval =
			(events->lifetime + events->allowed_period / 2) / events->allowed_period + 1,
		.throttled_ns = events->allowed_period - events->period,
	};

	for (size_t i = 0; i < events->count; i++) {
		uint64_t periods[CLOCKS_PER_CPU];

		/* It fails only for a CPU that has gone offline. */
		tick_periods_draw(events->allowed_period, events->lifetime, random_number(), periods);
		for (size_t clock = 0; clock < CLOCKS_PER_CPU && events->all[i].fds[clock] >= 0; clock++)
			ioctl(events->all[i].fds[clock], PERF_EVENT_IOC_PERIOD, &periods[clock]);
	}
	return out->due;
}

static bool is_alive(struct cpu_event *event)
{
	struct {
		uint64_t value, time_enabled;
	} reading;

	if (event->fds[0] < 0 || read(event->fds[0], &reading, sizeof(reading)) != sizeof(reading))
		return false;
	return update_count(&event->time_enabled, reading.time_enabled);
}

void perf_events_revive(struct perf_events *events)
{
	for (size_t i = 0; i < events->count && !events->attributes.disabled; i++) {
		if (is_alive(&events->all[i]))
			continue;
		close_event(events, &events->all[i]);
		/* Until it is open, the CPU's mappings go unseen. */
		events->lost += open_event(events, i) == 0;
	}
}

static int add_record(const union perf_record *from, side_band_records *out)
{
	bool is_mapping = from->header.type == PERF_RECORD_MMAP2;
	bool is_exec = !is_mapping && from->header.misc & PERF_RECORD_MISC_COMM_EXEC;
	const char *text = is_mapping ? from->mmap.path : from->comm.name;
	size_t text_size = strnlen(text, is_mapping ? PATH_MAX : TASK_NAME_SIZE - 1);
	struct side_band_record *record;

	/* 0 is a process outside this PID namespace. */
	if ((pid_t)from->comm.pid <= 0 || (!is_mapping && !is_exec && from->comm.tid != from->comm.pid))
		return 0;

	record = calloc(1, sizeof(*record) + text_size + 1);
	if (!record || array_push(out, record) < 0) {
		free(record);
		return -ENOMEM;
	}

	record->header.type = is_mapping ? RECORD_MAPPING : is_exec ? RECORD_EXEC_BEGIN : RECORD_RENAME;
	record->header.pid = from->comm.pid;
	memcpy(&record->header.time, (const char *)from + from->header.size - sizeof(record->header.time),
	       sizeof(record->header.time));
	memcpy(record->path, text, text_size);
	if (is_mapping)
		record->mapping = (struct mapped_file){
			.pid = (pid_t)from->mmap.tid,
			.start = from->mmap.address,
			.end = from->mmap.address + from->mmap.length,
			.offset = from->mmap.inode ? from->mmap.offset : 0,
			.device = makedev(from->mmap.major, from->mmap.minor),
			.inode = from->mmap.inode,
		};
	return 0;
}

/* A record may wrap around the end of the buffer. */
static void copy_out(const struct perf_events *events, const struct cpu_event *event, uint64_t at, void *out,
		     size_t size)
{
	const char *data = (const char *)event->buffer + events->page_size;
	size_t offset = at % SIDE_BAND_SIZE, first = MIN(size, SIDE_BAND_SIZE - offset);

	memcpy(out, data + offset, first);
	memcpy((char *)out + first, data, size - first);
}

static int read_event(struct perf_events *events, struct cpu_event *event, side_band_records *out)
{
	uint64_t head = __atomic_load_n(&event->buffer->data_head, __ATOMIC_ACQUIRE);
	uint64_t first = event->buffer->data_tail, tail = first;
	union perf_record record;
	int r = 0;

	/* A 32-bit kernel's head wraps at 32 bits. */
	for (; (uint32_t)tail != (uint32_t)head && r == 0; tail += record.header.size) {
		copy_out(events, event, tail, &record.header, sizeof(record.header));
		copy_out(events, event, tail, &record, MIN((size_t)record.header.size, sizeof(record)));

		if (record.header.type == PERF_RECORD_LOST)
			events->lost += record.lost.count;
		else if (record.header.type == PERF_RECORD_MMAP2 || record.header.type == PERF_RECORD_COMM)
			r = add_record(&record, out);
	}

	__atomic_store_n(&event->buffer->data_tail, tail, __ATOMIC_SEQ_CST);
	/* The kernel tells of a loss only with the next record that fits. */
	head = __atomic_load_n(&event->buffer->data_head, __ATOMIC_SEQ_CST);
	if ((uint32_t)(head - first) + sizeof(record) > SIDE_BAND_SIZE)
		events->whole_since = clock_now(CLOCK_MONOTONIC);
	return r;
}

int perf_events_read(struct perf_events *events, side_band_records *out)
{
	int r = 0;

	for (size_t i = 0; i < events->count && r == 0; i++)
		if (events->all[i].buffer)
			r = read_event(events, &events->all[i], out);
	return r;
}

uint64_t perf_events_whole_since(const struct perf_events *events)
{
	return events->whole_since;
}

uint64_t perf_events_lost(const struct perf_events *events)
{
	return events->lost;
}
