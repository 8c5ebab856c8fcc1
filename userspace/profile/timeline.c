#include "profile/timeline.h"

#include <string.h>

#include "profile/text_pool.h"

/* Coarsening sorts everything, so it makes room for many more slices. */
#define SLICES_AFTER_COARSENING (TIMELINE_MAX_SLICES / 4 * 3)

/* In milliseconds. Each divides the next, so a slice that is rounded twice stays in its place. */
static const uint64_t resolutions[] = { 10,    50,     250,    1000,	5000,
					30000, 120000, 600000, 3600000, TIMELINE_COARSEST / NS_PER_MS };

int timeline_add_thread(struct timeline *timeline, struct timeline_thread thread, uint32_t *ret_id)
{
	struct timeline_thread key;

	memset(&key, 0, sizeof(key));
	key.tid = thread.tid;
	return IN_TURN(text_pool_keep(&timeline->names, thread.name, true, &key.name),
		       intern_keep(&timeline->threads, &key, sizeof(key), true, ret_id));
}

/* Each end goes to the nearest multiple. A slice that would vanish gets the step that holds its middle. */
static void round_slice(struct slice *slice, uint64_t resolution)
{
	uint64_t first = (slice->start + resolution / 2) / resolution;
	uint64_t end = (slice->start + slice->length + resolution / 2) / resolution;

	if (first == end) {
		first = (slice->start + slice->length / 2) / resolution;
		end = first + 1;
	}
	slice->start = first * resolution;
	slice->length = (end - first) * resolution;
}

static int compare_slices(const void *first, const void *second)
{
	const struct slice *a = first, *b = second;

	return IN_TURN(COMPARE(a->start, b->start), COMPARE(a->thread, b->thread),
		       COMPARE(a->sample, b->sample), COMPARE(a->length, b->length));
}

void timeline_coarsen(struct timeline *timeline, uint64_t resolution)
{
	struct slice *slices = timeline->slices.items;
	size_t count = 0;

	timeline->resolution = MAX(timeline->resolution, resolution);
	ARRAY_FOREACH(slice, &timeline->slices)
		round_slice(slice, timeline->resolution);
	array_sort(&timeline->slices, compare_slices);

	ARRAY_FOREACH(slice, &timeline->slices) {
		if (count && compare_slices(&slices[count - 1], slice) == 0)
			slices[count - 1].value += slice->value;
		else
			slices[count++] = *slice;
	}
	timeline->slices.count = count;
}

struct thread_total {
	uint64_t value;
	uint32_t id;
};

static int compare_totals(const void *first, const void *second)
{
	const struct thread_total *a = first, *b = second;

	return COMPARE(b->value, a->value) ?: COMPARE(a->id, b->id);
}

/* A server that starts a thread for each request has more pairs of a thread and a stack than any resolution can merge. */
static void merge_small_threads(struct timeline *timeline)
{
	uint32_t any, count = intern_count(&timeline->threads);
	_cleanup_free_ struct thread_total *totals = calloc(count + 1, sizeof(*totals));
	_cleanup_free_ bool *kept = calloc(count + 1, sizeof(*kept));

	if (!totals || !kept || count <= TIMELINE_KEPT_THREADS ||
	    timeline_add_thread(timeline, (struct timeline_thread){}, &any) < 0)
		return;

	ARRAY_FOREACH(slice, &timeline->slices)
		totals[slice->thread] =
			(struct thread_total){ totals[slice->thread].value + slice->value, slice->thread };
	qsort(totals, count, sizeof(*totals), compare_totals);
	for (size_t i = 0; i < TIMELINE_KEPT_THREADS && totals[i].value; i++)
		kept[totals[i].id] = true;
	ARRAY_FOREACH(slice, &timeline->slices)
		slice->thread = kept[slice->thread] ? slice->thread : any;
}

static void make_room(struct timeline *timeline)
{
	for (size_t i = 0; i < ARRAY_SIZE(resolutions); i++) {
		if (resolutions[i] * NS_PER_MS < timeline->resolution)
			continue;
		if (resolutions[i] * NS_PER_MS >= NS_PER_SECOND)
			merge_small_threads(timeline);
		timeline_coarsen(timeline, resolutions[i] * NS_PER_MS);
		if (timeline->slices.count <= SLICES_AFTER_COARSENING)
			return;
	}
	array_clear(&timeline->slices);
	timeline->abandoned = true;
}

int timeline_add(struct timeline *timeline, struct slice slice)
{
	if (timeline->slices.count == TIMELINE_MAX_SLICES)
		make_room(timeline);
	if (timeline->abandoned || !slice.value)
		return 0;

	round_slice(&slice, timeline->resolution);
	return array_push(&timeline->slices, slice);
}

int timeline_add_in(struct timeline *timeline, struct timeline_thread thread, struct slice slice)
{
	return timeline_add_thread(timeline, thread, &slice.thread) ?: timeline_add(timeline, slice);
}

void timeline_move(struct timeline *timeline, uint64_t old_start, uint64_t new_start)
{
	ARRAY_FOREACH(slice, &timeline->slices) {
		slice->start = new_start + (MAX(slice->start, old_start) - old_start);
		round_slice(slice, timeline->resolution);
	}
}

void timeline_clear(struct timeline *timeline)
{
	array_clear(&timeline->slices);
	intern_clear(&timeline->threads);
	intern_clear(&timeline->names);
}

static uint64_t value_before(const struct slice *slice, uint64_t time)
{
	double share = (double)(time - slice->start) / (double)slice->length;

	return time - slice->start == slice->length ?
		       slice->value :
		       MIN((uint64_t)((double)slice->value * share), slice->value);
}

struct slice slice_within(struct slice slice, uint64_t since, uint64_t until)
{
	uint64_t start = MAX(slice.start, since), end = MIN(slice.start + slice.length, until);

	if (start >= end)
		return (struct slice){};
	return (struct slice){ slice.sample, slice.thread, start, end - start,
			       value_before(&slice, end) - value_before(&slice, start) };
}
