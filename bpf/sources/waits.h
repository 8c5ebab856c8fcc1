/*
 * Time off the CPU. Every wait of a selected thread is timed, and counts exactly once. Its stack can only be
 * taken as it starts, though, and there may be 200,000 waits a second. So the stack comes in one of three ways:
 *
 * - Within the quotas of the thread and the CPU, it is captured, and a record follows when the wait ends.
 * - Beyond them, it is captured once for each site, and the time of the site's other waits is added up.
 * - If such a wait goes on for long, a search reports the thread, and user space walks its stacks while it sleeps.
 *   Threads that were blocked from the start go that way too. See blocked.h.
 */
#pragma once

#include "sources/callback_watches.h"
#include "sources/wait_sites.h"
#include "unsent.h"

/* Each quota is the time that pays for one capture, and the number of captures that may come at once. */
#define THREAD_CAPTURE_NS 2000000
#define THREAD_BURST 128
#define CPU_CAPTURE_NS 1000000
#define CPU_BURST 256
#define SITE_CAPTURE_NS 500000
#define NEW_SITE_BURST 1024
#define STALE_SITE_BURST 128

/* A tick makes up for an eighth of the error in its thread's running time. The limit is in periods. */
#define CORRECTION_SHIFT 3
#define MAX_CORRECTED_ERROR 6
#define MAX_RUNNING_ERROR 24
/* A hypervisor may take the CPU for this long, and no tick comes meanwhile. */
#define MAX_STOLEN_NS 250000000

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

static __always_inline void add_running_time(struct wait_entry *wait, __u64 now)
{
	if (wait->running_since)
		wait->running_error += now - wait->running_since;
	wait->running_since = now;
}

static __always_inline struct wait_entry *current_wait(void)
{
	return settings.times_waits ? bpf_map_lookup_elem(&waits, &(__u64){ current_task_key() }) : NULL;
}

/*
 * What a tick adds to the current thread's wall-clock time. A thread that runs in short bursts gets more or
 * fewer ticks by chance, but its switches tell how long it really ran. Each tick corrects a part of the error
 * so far, which keeps the total within a few periods.
 *
 * The correction must be zero on average, so it leaves out what this tick itself is for: the time since the
 * burst began or, for a burst's later ticks, half a period.
 */
static __noinline __u32 weigh_tick(struct wait_entry *wait, __u64 now)
{
	__s64 error, limit = (__s64)MAX_CORRECTED_ERROR * settings.period;
	__u32 weight;

	if (!wait || !wait->running_since)
		return settings.period;

	error = wait->running_error;
	if (wait->has_ticked)
		error += now - wait->running_since - settings.period / 2;
	add_running_time(wait, now);
	wait->has_ticked = true;

	/* Chance does not go so far. What does is time in which the thread was not selected. */
	if (error > (__s64)MAX_RUNNING_ERROR * settings.period && error > MAX_STOLEN_NS)
		wait->running_error = error = 0;
	error = error > limit ? limit : error < -limit ? -limit : error;
	weight = settings.period + (error >> CORRECTION_SHIFT);
	wait->running_error -= weight;
	return weight;
}

/* For running time that was counted in another way than by a tick. */
static __always_inline void discount_running_time(__u32 nanoseconds)
{
	struct wait_entry *wait = current_wait();

	if (wait && wait->running_since)
		wait->running_error -= nanoseconds;
}

static __always_inline void start_wait(struct wait_entry *wait, const struct selection *selection, __u64 now)
{
	add_running_time(wait, now);
	if (wait->image != selection->image)
		wait->running_error = 0;
	wait->running_since = 0;
	wait->has_ticked = false;

	wait->image = selection->image;
	wait->tid = selection->ids.tid;
	wait->since = now;
	wait->woken = 0;
	wait->site = 0;
	wait->undecided = selection->undecided;
	wait->reported = false;
	wait->found_late = false;
}

static __noinline bool send_wait_end(const struct wait_entry *wait, __u64 now)
{
	struct wait_end_record record = {
		.header = { RECORD_WAIT_END, image_pid(wait->image), wait->image, now },
		.tid = wait->tid,
		.since = wait->since,
		.woken = wait->woken,
		.site = wait->site,
	};
	__u64 fill = ring_fill();

	return fill < FILL_SAMPLES && send(&record, sizeof(record), fill >= FILL_WAKE && claim_wakeup(now));
}

static __noinline void count_unsent_wait(const struct wait_entry *wait, const struct task_struct *task,
					 __u64 now)
{
	const struct unsent_key key = {
		.image = wait->image,
		.site = wait->reported ? wait->since : wait->site,
		.tid = wait->tid,
		.kind = wait->reported ? UNSENT_WAIT_END : UNSENT_WAITS,
		.undecided = wait->undecided && !wait->reported,
	};
	struct unsent_time *time = unsent_entry(&key, task);
	__u64 woken = wait->woken ? wait->woken : now;

	if (time) {
		time->blocked += woken - wait->since;
		time->runnable += now - woken;
	} else if (wait->reported || wait->undecided) {
		count(events_lost);
	} else {
		count_many(wait_ns_lost, now - wait->since);
	}
}

static __always_inline void end_wait(struct wait_entry *wait, const struct task_struct *task, __u64 now)
{
	if (!wait->reported || !send_wait_end(wait, now))
		count_unsent_wait(wait, task, now);
	wait->since = 0;
	wait->running_since = now;
}

/*
 * The programs do not get to see every switch, so a running thread's last wait may still be open. One that a
 * search began, and that had no wake-up, was of a thread that was just about to run.
 */
static __noinline void end_unseen_wait(struct wait_entry *wait, const struct task_struct *task)
{
	__u64 end = wait->woken ? wait->woken : wait->found_late ? wait->since : bpf_ktime_get_ns();

	end_wait(wait, task, end);
	if (wait->found_late)
		wait->running_since = 0;
}

/* The current thread's entry, or NULL. A wait that it still has open is ended, or it would take in running time. */
static __always_inline struct wait_entry *note_running(void)
{
	struct wait_entry *wait = current_wait();

	if (wait && wait->since)
		end_unseen_wait(wait, current_task());
	return wait;
}

static __always_inline void forget_waits(void)
{
	if (note_running())
		bpf_map_delete_elem(&waits, &(__u64){ current_task_key() });
	forget_watch();
}

/* This and the next few are not inline, or their locals would lie on the stack beneath every capture. */
static __noinline bool claim_capture(struct wait_entry *wait)
{
	struct cpu_budgets *budgets = this_cpu(cpu_budgets);

	if (!budgets || !can_afford(wait->paid_until, wait->since, THREAD_CAPTURE_NS, THREAD_BURST) ||
	    !can_afford(budgets->waits_paid_until, wait->since, CPU_CAPTURE_NS, CPU_BURST))
		return false;
	pay(&wait->paid_until, wait->since, THREAD_CAPTURE_NS);
	pay(&budgets->waits_paid_until, wait->since, CPU_CAPTURE_NS);
	return true;
}

static __noinline void switch_in(const struct task_struct *task)
{
	struct wait_entry *wait = bpf_map_lookup_elem(&waits, &(__u64){ (__u64)task });

	/* Without a wait, the thread was not selected when it left the CPU. */
	if (wait && wait->since)
		end_wait(wait, task, bpf_ktime_get_ns());
	else if (wait)
		wait->running_since = 0;
}

/* Starts the wait and, unless the result is NULL, its sample. */
static __noinline struct wait_entry *switch_out(struct scratch *scratch, __u32 generation,
						const struct task_struct *task, bool preempted)
{
	struct wait_entry *wait;

	if (!select_current(generation, &scratch->selection))
		return NULL;
	wait = wait_of(task);
	if (!wait) {
		if (!is_exiting(task))
			count(waits_untimed);
		return NULL;
	}

	if (wait->since)
		end_unseen_wait(wait, task);
	start_wait(wait, &scratch->selection, bpf_ktime_get_ns());
	if (wait->undecided)
		return NULL;

	begin_wait_sample(&scratch->walker.sample, &scratch->selection, wait, task,
			  preempted ? 0 : task_state(task));
	return wait;
}

static __noinline bool claim_site_capture(const struct wait_entry *wait)
{
	enum site_state state = site_state(wait->site, wait->since);
	struct cpu_budgets *budgets = state == SITE_SENT ? NULL : this_cpu(cpu_budgets);

	if (!budgets || !can_afford(budgets->sites_paid_until, wait->since, SITE_CAPTURE_NS,
				    state == SITE_NEW ? NEW_SITE_BURST : STALE_SITE_BURST))
		return false;
	pay(&budgets->sites_paid_until, wait->since, SITE_CAPTURE_NS);
	return true;
}

static __noinline void note_capture(struct wait_entry *wait, bool sent)
{
	wait->reported = sent;
	if (!sent)
		count(waits_skipped);
	else if (wait->site)
		mark_site_sent(wait->site, wait->since);
}

static __always_inline bool has_tasks(const struct selection *selection)
{
	const struct process_config *config = bpf_map_lookup_elem(&configs, &selection->config_image);

	return config && config->has_tasks;
}

SEC("raw_tp/sched_switch")
int on_switch(struct bpf_raw_tracepoint_args *context)
{
	struct wait_entry *wait;
	struct scratch *scratch;
	__u32 generation, slot;
	bool wanted;

	switch_in((const struct task_struct *)context->args[2]);
	if (is_known_unselected(&generation))
		return 0;
	slot = slot_of(SOURCE_WAIT);
	scratch = scratch_at(slot);
	wait = scratch ? switch_out(scratch, generation, (const struct task_struct *)context->args[1],
				    context->args[0]) :
			 NULL;
	if (!wait)
		return 0;

	watch_thread(slot);
	if (settings.callbacks_only && !scratch->walker.sample.callback.kind &&
	    !has_tasks(&scratch->selection)) {
		wait->since = 0;
		return 0;
	}

	wanted = claim_capture(wait) ||
		 (settings.look_period && claim_callback_capture(&scratch->walker.sample));
	if (!wanted) {
		identify_site(slot);
		separate_callback_site(&scratch->walker.sample);
		wait->site = scratch->walker.sample.site;
		wanted = claim_site_capture(wait);
	}
	note_capture(wait, wanted && take_sample(context, scratch, slot, true));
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
