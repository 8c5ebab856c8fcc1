/*
 * Samples itself through a ring that is replaced after every few records, as it is after 3 GiB on a 32-bit
 * kernel. It prints how many samples the kernel sent, how many came in order, and how many BPF maps were
 * made meanwhile.
 */
#include <inttypes.h>
#include <poll.h>

#include "base/clock.h"
#include "kernel/kernel.h"

#define LIFETIME 100000
#define RINGS 10

struct received {
	uint64_t in_order, bytes, last_time;
};

static int on_record(void *context, const struct record *record, size_t size)
{
	struct received *received = context;

	if (record->type == RECORD_SAMPLE) {
		received->in_order += record->time > TAKE(received->last_time, record->time);
		received->bytes += size;
	}
	return 0;
}

/* Only a wake-up makes it read, so each new ring must give those too. */
static int sample(struct kernel *kernel, struct received *received)
{
	int r = IN_TURN(kernel_add_process(
				kernel, getpid(),
				&(struct process_entry){ image_id(getpid(), 1), .flags = PROCESS_FOLLOWED }),
			kernel_set_state(kernel, KERNEL_SAMPLING));

	while (r == 0 && received->bytes < (uint64_t)RINGS * LIFETIME)
		if (poll(&(struct pollfd){ kernel_fd(kernel), POLLIN, 0 }, 1, 0) > 0)
			r = kernel_drain(kernel, on_record, received);
	return IN_TURN(r, kernel_set_state(kernel, KERNEL_IDLE), kernel_drain(kernel, on_record, received));
}

static unsigned last_map_id(void)
{
	unsigned last = 0;

	for (int fd = 0; fd < 1024; fd++) {
		char name[32];

		snprintf(name, sizeof(name), "fdinfo/%d", fd);
		last = MAX((int64_t)last, procfs_number(getpid(), name, "map_id"));
	}
	return last;
}

int main(void)
{
	const struct kernel_options options = { .sources = SOURCE_BIT(SOURCE_TICK),
						.frequency = 999,
						.ring_lifetime = LIFETIME };
	struct received received = {};
	struct kernel_counters counters;
	struct failure failure;
	struct kernel *kernel;
	unsigned first_id;
	int r = kernel_new(&options, &kernel, &failure);

	if (r < 0) {
		fprintf(stderr, "%s\n", failure.message);
		return 1;
	}

	first_id = last_map_id();
	r = sample(kernel, &received) ?: kernel_read_counters(kernel, &counters);
	if (r == 0)
		printf("%" PRIu64 " %" PRIu64 " %u\n", (uint64_t)counters.programs.ticks_sent,
		       received.in_order, last_map_id() - first_id);
	kernel_free(kernel);
	return r < 0;
}
