/*
 * Time off the CPU. Every wait of a selected thread is timed, but its stack can only be taken as it starts,
 * when nobody knows whether it will matter, and there may be 100,000 waits a second. So:
 *
 * - A stack is captured with a chance of 1 in `weight`, which is 1 until a thread or a CPU exceeds its quota.
 * - A short wait counts `weight` times if it was captured, and otherwise not at all.
 * - A long wait always counts once. If it was not captured, the task iterator reports the thread well before
 *   then, and user space walks its stacks while it sleeps. Threads that were blocked from the start go that
 *   way too.
 *
 * The estimate has no bias, and long waits, which chance would miss or inflate, have no error.
 */
#pragma once

#include "capture.h"

/* Quotas are per window of 2^27 ns: about 1,000 captures a second for a thread, and 2,000 for a CPU. */
#define RATE_WINDOW_SHIFT 27
#define THREAD_QUOTA 128
#define CPU_QUOTA 256

/* Counts an event. Returns how many events each kept one stands for, if about `quota` are kept in a window. */
static __always_inline __u32 count_and_weigh(struct rate *rate, __u64 now, __u32 quota)
{
	__u64 window = now >> RATE_WINDOW_SHIFT;

	if (rate->window != window) {
		rate->previous = rate->window + 1 == window ? rate->count : 0;
		rate->window = window;
		rate->count = 0;
	}
	rate->count++;
	return 1 + (rate->count > rate->previous ? rate->count : rate->previous) / quota;
}

/* The weight of a capture, or 0 for none. */
static __always_inline __u32 draw_weight(struct wait_entry *wait, __u64 now)
{
	__u32 for_thread = count_and_weigh(&wait->rate, now, THREAD_QUOTA), for_cpu;
	struct cpu_budgets *budgets;

	if (bpf_get_prandom_u32() % for_thread)
		return 0;

	budgets = this_cpu(cpu_budgets);
	if (!budgets)
		return 0;
	for_cpu = count_and_weigh(&budgets->wait_captures, now, CPU_QUOTA);
	return bpf_get_prandom_u32() % for_cpu ? 0 : for_thread * for_cpu;
}

/* `state` is the task's, which is 0 if it could run. */
static __always_inline void begin_wait_sample(struct sample_record *sample, const struct selection *selection,
					      const struct wait_entry *wait, const struct task_struct *task,
					      __u32 state)
{
	begin_sample(sample, selection, SOURCE_WAIT, wait->since);
	sample->task = (__u64)task;
	sample->flags |= SAMPLE_OFF_CPU;
	if (!state)
		sample->flags |= SAMPLE_RUNNABLE;
	if (state & TASK_UNINTERRUPTIBLE)
		sample->flags |= SAMPLE_UNINTERRUPTIBLE;
}

static __always_inline struct wait_entry *wait_of(const struct task_struct *task)
{
	__u64 key = (__u64)task;
	struct wait_entry *wait = bpf_map_lookup_elem(&waits, &key);

	/* An exiting task's entry has been deleted for good. */
	if (wait || is_exiting(task))
		return wait;

	bpf_map_update_elem(&waits, &key, &globals.no_wait, BPF_NOEXIST);
	return bpf_map_lookup_elem(&waits, &key);
}

static __always_inline void start_wait(struct wait_entry *wait, const struct selection *selection, __u64 now)
{
	wait->image = selection->image;
	wait->pid = selection->ids.pid;
	wait->tid = selection->ids.tid;
	wait->since = now;
	wait->woken = 0;
	wait->long_wait = globals.shared.long_wait;
	wait->weight = 0;
	wait->reported = false;
}

/*
 * A capture lengthens a wait whose end depends on this CPU, by its own time and as much again in cold caches,
 * and the weight would multiply that. So it is taken off while the thread's estimates run ahead of its true
 * total.
 */
static __always_inline __u64 deduct_capture_time(struct wait_entry *wait, __u64 length)
{
	__u64 cut = wait->weight > 1 && wait->surplus > 0 ? 2 * wait->capture_time : 0;

	if (cut > length)
		cut = length;
	wait->surplus += (length - cut) * wait->weight - length;
	return cut;
}

/* Not inline, or its record would lie on the stack beneath every capture. */
static __noinline void end_wait(struct wait_entry *wait, __u64 now)
{
	struct wait_end_record record;
	bool is_long;
	__u64 cut;

	is_long = now - wait->since >= wait->long_wait;
	cut = is_long ? 0 : deduct_capture_time(wait, now - wait->since);
	record = (struct wait_end_record){
		.header = { RECORD_WAIT_END, wait->pid, wait->image, now - cut },
		.tid = wait->tid,
		.weight = is_long ? 1 : wait->weight,
		.since = wait->since,
		.woken = wait->woken ? wait->woken - cut : 0,
	};
	wait->since = 0;
	if (record.weight || wait->reported)
		send_event(&record, sizeof(record), false);
}

/* The programs do not get to see every switch, so a running thread's last wait may still be open. */
static __always_inline void end_unseen_wait(struct wait_entry *wait)
{
	if (wait->since && (wait->woken || wait->long_wait))
		end_wait(wait, wait->woken ? wait->woken : bpf_ktime_get_ns());
}

static __always_inline void forget_waits(__u64 task)
{
	struct wait_entry *wait = bpf_map_lookup_elem(&waits, &task);

	if (wait) {
		end_unseen_wait(wait);
		bpf_map_delete_elem(&waits, &task);
	}
}

static __always_inline bool capture_wait(struct bpf_raw_tracepoint_args *context, struct scratch *scratch,
					 __u32 slot, const struct wait_entry *wait)
{
	const struct task_struct *task = (const struct task_struct *)context->args[1];
	bool preempted = context->args[0];

	begin_wait_sample(&scratch->walker.sample, &scratch->selection, wait, task,
			  preempted ? 0 : task_state(task));
	return take_sample(context, scratch, slot, true);
}

SEC("raw_tp/sched_switch")
int on_switch(struct bpf_raw_tracepoint_args *context)
{
	struct wait_entry *wait = bpf_map_lookup_elem(&waits, &(__u64){ context->args[2] });
	__u32 generation, slot, weight;
	struct scratch *scratch;

	if (wait && wait->since)
		end_wait(wait, bpf_ktime_get_ns());

	if (is_known_unselected(&generation))
		return 0;
	slot = slot_of(SOURCE_WAIT);
	scratch = scratch_at(slot);
	if (!scratch || !select_current(generation, &scratch->selection))
		return 0;
	wait = wait_of((const struct task_struct *)context->args[1]);
	if (!wait)
		return 0;

	end_unseen_wait(wait);
	start_wait(wait, &scratch->selection, bpf_ktime_get_ns());
	weight = draw_weight(wait, wait->since);
	if (weight && capture_wait(context, scratch, slot, wait)) {
		wait->weight = weight;
		wait->capture_time = bpf_ktime_get_ns() - wait->since;
		wait->reported = true;
		return 0;
	}

	count(waits_skipped);
	if (weight)
		count(events_lost);
	return 0;
}

SEC("raw_tp/sched_wakeup")
int on_wakeup(struct bpf_raw_tracepoint_args *context)
{
	struct wait_entry *wait = bpf_map_lookup_elem(&waits, &(__u64){ context->args[0] });

	if (wait && wait->since && !wait->woken)
		wait->woken = bpf_ktime_get_ns();
	return 0;
}

/* The iterator can be preempted, so it has memory of its own. User space runs one at a time. */
struct blocked {
	union saved_registers saved;
	struct sample_record sample;
	__u64 kernel_frames[MAX_KERNEL_FRAMES];
};

MAP(blocked_scratch, BPF_MAP_TYPE_ARRAY, __u32, struct blocked, 1);

static __always_inline bool is_overdue(const struct task_struct *task, __u64 now)
{
	const struct wait_entry *wait = bpf_map_lookup_elem(&waits, &(__u64){ (__u64)task });

	return wait && wait->since && !wait->reported && now > wait->since + wait->long_wait / 4;
}

static __always_inline bool is_running(const struct task_struct *task)
{
	/* A kernel for one processor has no such member, and that one is running the iterator. */
	return bpf_core_field_exists(task->on_cpu) && kernel_read(task, on_cpu);
}

SEC("iter/task")
int find_blocked(struct bpf_iter__task *context)
{
	struct blocked *blocked = bpf_map_lookup_elem(&blocked_scratch, &(__u32){ 0 });
	struct task_struct *task = context->task;
	__u64 now = bpf_ktime_get_ns(), size;
	struct selection selection;
	struct wait_entry *wait;

	if (!task || !blocked || !(globals.shared.report_all_since || is_overdue(task, now)))
		return 0;
	if (!select_task(ids_of(task), &selection) || !is_sampling(task))
		return 0;
	wait = wait_of(task);
	if (!wait || is_running(task) || !read_user_registers(task, &blocked->saved))
		return 0;

	if (!wait->since) {
		start_wait(wait, &selection, globals.shared.report_all_since);
		wait->long_wait = 0;
		if (is_running(task)) {
			wait->since = 0;
			return 0;
		}
	}

	begin_wait_sample(&blocked->sample, &selection, wait, task, wait->woken ? 1 : task_state(task));
	blocked->sample.flags |= SAMPLE_UNWALKED;
	arch_user_state(task, &blocked->saved, &blocked->sample);
	bpf_probe_read_kernel_str(blocked->sample.name, sizeof(blocked->sample.name), task->comm);
	blocked->sample.thread_start = kernel_read(task, start_time);

	size = bpf_get_task_stack(task, blocked->kernel_frames, sizeof(blocked->kernel_frames), 0);
	pin(size);
	if (size > sizeof(blocked->kernel_frames))
		size = 0;
	blocked->sample.kernel_count = size / 8;

	/* If the buffer is full, the kernel comes back to this task after user space has read it. */
	if (bpf_seq_write(context->meta->seq, &blocked->sample, sizeof(blocked->sample) + size) == 0)
		wait->reported = true;
	return 0;
}
