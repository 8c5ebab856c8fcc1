/*
 * floor HZ: pyperfd's perf events with an empty BPF program, until a signal ends it. What this costs a target
 * is the price of the timer interrupt, which no profiler of this kind can avoid.
 */
#include <bpf/bpf.h>
#include <err.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	static const struct bpf_insn return_zero[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.exclude_idle = 1,
	};
	long frequency = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
	int program;

	if (frequency <= 0)
		errx(2, "usage: floor HZ");
	attributes.sample_period = 1000000000 / frequency;

	program = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "floor", "Dual MIT/GPL", return_zero, 2, NULL);
	if (program < 0)
		err(1, "cannot load the BPF program");

	for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
		int event = syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, 0);

		if (event < 0 && errno == ENODEV) /* the CPU is offline */
			continue;
		if (event < 0 || ioctl(event, PERF_EVENT_IOC_SET_BPF, program) < 0)
			err(1, "cannot sample CPU %d", cpu);
	}
	pause();
	return 0;
}
