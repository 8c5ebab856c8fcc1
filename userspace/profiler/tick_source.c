/* Time on a CPU. Each tick of the clock is worth one period. */
#include "profiler/profiler_state.h"

struct tick_source {
	struct source source;
	uint64_t ticks_lost; /* that have been counted */
};

static int add_sample(struct source *source, struct process *process, const struct sample_view *view)
{
	return recorder_count(&source->profiler->recorder, process, view, 0, source->profiler->period);
}

/* The kernel counts the ticks that found the ring full, but does not say whose they were. */
static int settle(struct source *source, _unused_ uint64_t until)
{
	struct tick_source *ticks = (struct tick_source *)source;
	struct profiler *profiler = source->profiler;
	struct kernel_counters counters;
	uint64_t lost;
	int r = kernel_read_counters(profiler->kernel, &counters);

	if (r < 0)
		return r;

	lost = counters.programs.ticks_lost - ticks->ticks_lost;
	ticks->ticks_lost += lost;
	return lost ? recorder_count_lost(&profiler->recorder, NULL, SOURCE_TICK, lost * profiler->period) :
		      0;
}

struct source *tick_source_new(struct profiler *profiler)
{
	struct tick_source *ticks = calloc(1, sizeof(*ticks));

	if (!ticks)
		return NULL;
	ticks->source = (struct source){ .add_sample = add_sample, .settle = settle, .profiler = profiler };
	return &ticks->source;
}
