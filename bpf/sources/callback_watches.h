/* Which callback of an event loop each thread is in. Nothing here is loaded unless stalls are measured. */
#pragma once

#include "capture.h"
#include "walk/callbacks.h"

static __always_inline struct callback_watch *find_watch(__u64 task)
{
	return settings.look_period ? bpf_map_lookup_elem(&callback_watches, &task) : NULL;
}

static __always_inline void forget_watch(void)
{
	if (settings.look_period)
		bpf_map_delete_elem(&callback_watches, &(__u64){ current_task_key() });
}

/*
 * Sets the `callback` of the slot's sample from the walker's loop state. Returns whether it was seen before.
 * A look finds a new one half a period after its start, on average.
 */
WALK_ROUTINE int update_watch(__u32 slot)
{
	struct walker *walker = walker_at(slot);
	__u64 task = current_task_key(), since;
	struct callback_watch *watch = find_watch(task);
	bool goes_on;

	if (!walker || !settings.look_period)
		return false;
	if (!watch && (walker->loop.loop || walker->loop.kind)) {
		bpf_map_update_elem(&callback_watches, &task, &globals.no_watch, BPF_NOEXIST);
		watch = find_watch(task);
	}
	if (!watch)
		return false;

	since = walker->sample.header.time;
	if (walker->sample.source == SOURCE_STALL)
		since -= settings.look_period / 2;
	goes_on = callback_watch_update(watch, &walker->loop, since);
	walker->sample.callback = watch->callback;
	return goes_on;
}

/* Fills in the slot's loop state, for the current thread. False if that cannot be read. */
WALK_ROUTINE int look_at_thread(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);

	/* An exiting task's watch has been deleted for good. */
	if (!settings.look_period || !scratch || is_exiting(current_task()) || !read_user_state(scratch))
		return false;
	if (!load_target(scratch) || !scratch->walker.target.has_python)
		return false;

	find_thread_states(slot);
	return read_loop_state(slot);
}

static __always_inline bool watch_thread(__u32 slot)
{
	return settings.look_period && look_at_thread(slot) && update_watch(slot);
}

/* For the sample of a wait that began earlier. */
static __always_inline void recall_callback(struct sample_record *sample)
{
	const struct callback_watch *watch = find_watch(sample->task);

	if (watch)
		sample->callback = watch->callback;
}

static __always_inline bool has_lasted_a_period(const struct sample_record *sample)
{
	return settings.look_period && sample->callback.kind &&
	       sample->header.time - sample->callback.since >= settings.look_period;
}

/*
 * A callback that is made of many short waits may meet few looks, and soon uses up its quota. One wait in each period
 * is captured regardless, so that its end is known as well as that of any other.
 */
static __noinline bool claim_callback_capture(const struct sample_record *sample)
{
	struct callback_watch *watch = has_lasted_a_period(sample) ? find_watch(sample->task) : NULL;

	if (!watch || sample->header.time - watch->sampled < settings.look_period)
		return false;
	watch->sampled = sample->header.time;
	return true;
}

/* Short callbacks share their sites, or there would be as many sites as waits. */
static __always_inline void separate_callback_site(struct sample_record *sample)
{
	if (sample->site && has_lasted_a_period(sample)) {
		sample->site = mix(sample->site, sample->callback.id);
		sample->callback.has_own_sites = true;
	}
}
