/*
 * Time on the CPU: a sample at each tick of a CPU's clocks. The ticks of a stretch of time must add up to its
 * length, and three things would upset that:
 *
 * - New periods restart the clocks, which loses a tick. So they run a little fast, and while the restart is
 *   overdue that surplus is dropped here.
 * - A slow sample hides the ticks that fall due meanwhile. Their time is counted as skipped.
 * - The kernel may allow fewer ticks than were asked for. What each then stands for beyond its own period is
 *   counted as skipped too.
 */
#pragma once

#include "capture.h"
#include "sources/waits.h"
#include "unsent.h"

/* No gap between a CPU's ticks is longer than this many periods. */
#define MAX_TICK_GAP 2

static __noinline void count_unsent_ticks(const struct selection *selection, enum unsent_kind kind,
					  __u32 ticks, __u32 elapsed)
{
	const struct unsent_key key = { selection->image, .tid = selection->ids.tid, .kind = kind,
					.undecided = selection->undecided };
	struct unsent_time *time = unsent_entry(&key, current_task());

	if (time) {
		time->ticks += ticks;
		time->elapsed += elapsed;
	} else if (selection->undecided) {
		count(events_lost);
	} else {
		count_many(ticks_lost, ticks);
	}
}

/* Counts a stretch of time in which the thread would have been sampled, as whole ticks. */
static __noinline void skip_time(struct scratch *scratch, __u32 nanoseconds)
{
	__u32 owed = scratch->pace.remainder + nanoseconds, ticks = owed / settings.period;

	scratch->pace.remainder = owed - ticks * settings.period;
	if (ticks) {
		count_unsent_ticks(&scratch->selection, UNSENT_SKIPPED_TICKS, ticks, ticks * settings.period);
		discount_running_time(ticks * settings.period);
	}
}

/* What a tick stands for. It is more than a period while the kernel allows too few. */
static __always_inline __u64 tick_span(void)
{
	return (__u64)settings.period + globals.shared.clocks.throttled_ns;
}

static __always_inline void skip_until(struct scratch *scratch, __u64 time)
{
	__u64 since = scratch->pace.counted_until;

	if (time <= since)
		return;
	scratch->pace.counted_until = time;
	skip_time(scratch, time - since);
}

/*
 * A clock drops, without a word, the ticks that fall due before its last one has been dealt with. The faster
 * clock's period is at least 4/3 of the nominal one, and its sample may have to wait for the other clock's, so
 * that begins when a sample takes 2/3 of a period. From there on each sample is followed by a pause of half its
 * length, and time is counted by the clock and not in ticks. It takes two slow samples in a row, since one may only
 * mean that a hypervisor took the CPU away.
 */
static __always_inline void pause_if_slow(struct scratch *scratch, __u64 start)
{
	struct pace *pace = &scratch->pace;
	__u64 end = bpf_ktime_get_ns(), usual = end - start < pace->cost ? end - start : pace->cost;

	pace->cost = end - start;
	if (usual * 3 / 2 <= settings.period || scratch->selection.undecided)
		return;
	pace->paused_until = end + usual / 2;
	pace->counted_until = start + tick_span();
	skip_until(scratch, end);
	/* If another process takes the CPU now, its next tick must get far enough to end the count. */
	change_selection(end);
}

/* The clocks run a little fast to make up for their next restart, which may not come while user space lags. */
static __always_inline bool is_surplus(struct pace *pace, __u64 now)
{
	const struct clock_state *clocks = &globals.shared.clocks;

	if (now <= clocks->due || !clocks->surplus_interval || ++pace->late_ticks < clocks->surplus_interval)
		return false;
	pace->late_ticks = 0;
	return true;
}

/* Returns whether this tick counts. */
static __always_inline bool keep_pace(struct scratch *scratch, __u64 now)
{
	struct pace *pace = &scratch->pace;

	/*
	 * A pause is counted as it passes, since the thread may leave the CPU in it. A long gap says that it did. But
	 * after a slow interrupt, the kernel itself may hold its timers back for as long again.
	 */
	if (pace->counted_until && now > pace->counted_until + pace->cost + MAX_TICK_GAP * tick_span())
		pace->counted_until = now;
	if (pace->counted_until)
		skip_until(scratch, now);
	if (now < pace->paused_until || is_surplus(pace, now))
		return false;

	pace->counted_until = 0;
	if (globals.shared.clocks.throttled_ns)
		skip_time(scratch, globals.shared.clocks.throttled_ns);
	return true;
}

/* This and the next are not inline, or their locals would lie on the stack beneath every capture. */
static __noinline bool begin_tick(struct scratch *scratch, __u32 generation)
{
	__u64 now;

	if (!select_current(generation, &scratch->selection)) {
		scratch->pace.counted_until = 0;
		return false;
	}
	now = bpf_ktime_get_ns();
	if (!keep_pace(scratch, now))
		return false;

	begin_sample(&scratch->walker.sample, &scratch->selection, SOURCE_TICK, now);
	scratch->walker.sample.elapsed = weigh_tick(note_running(), now);
	return true;
}

static __noinline void end_tick(struct scratch *scratch, bool sent)
{
	if (sent)
		count(ticks_sent);
	else
		count_unsent_ticks(&scratch->selection, UNSENT_TICKS, 1, scratch->walker.sample.elapsed);
	pause_if_slow(scratch, scratch->walker.sample.header.time);
}

SEC("perf_event")
int on_tick(void *context)
{
	struct scratch *scratch;
	__u32 generation, slot;

	if (is_known_unselected(&generation))
		return 0;
	slot = slot_of(SOURCE_TICK);
	scratch = scratch_at(slot);
	if (scratch && begin_tick(scratch, generation))
		end_tick(scratch,
			 !scratch->selection.undecided &&
				 take_sample(context, scratch, slot, arch_interrupted_kernel(context)));
	return 0;
}
