#include "daemon/output/losses.h"

#include <inttypes.h>

#include "base/clock.h"
#include "daemon/output/figures.h"
#include "daemon/runtime/log.h"

#define QUIET_TIME (60 * NS_PER_SECOND)
#define NOTABLE_PERCENT 1

void losses_print(const struct profiler_counters *before, const struct profiler_counters *after)
{
	uint64_t lost = after->samples_lost - before->samples_lost;
	uint64_t skipped = after->samples_skipped - before->samples_skipped;
	uint64_t early = after->samples_before_selection - before->samples_before_selection;
	_cleanup_(buffer_clear) struct buffer time = {};

	if (!lost)
		return;

	figures_append_time(&time, after->lost_ns - before->lost_ns);
	log_warning(
		"%" PRIu64 " sample%s (%s, %.1f%% of the time) lost, and shown as [lost]", lost,
		lost == 1 ? "" : "s", buffer_text(&time),
		figures_percent(after->lost_ns - before->lost_ns, after->profiled_ns - before->profiled_ns));
	if (skipped)
		log_detail("%" PRIu64 " were skipped, because the stacks are too deep for this frequency or "
			   "kernel.perf_event_max_sample_rate has fallen below it. A lower --frequency would "
			   "lose fewer.",
			   skipped);
	if (early)
		log_detail("%" PRIu64 " are of new processes that pyperfd had not recognised yet. That takes "
			   "longer when it is short of CPU time.",
			   early);
	if (lost > skipped + early)
		log_detail("%" PRIu64
			   " came faster than pyperfd could take them. A lower --frequency, or more CPU "
			   "time for pyperfd, would lose fewer.",
			   lost - skipped - early);
}

void loss_watch_update(struct loss_watch *watch, const struct profiler_counters *counters, bool last)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC), lost = counters->lost_ns - watch->before.lost_ns;

	if (now < watch->quiet_until && !last)
		return;

	if (lost * 100 > (counters->profiled_ns - watch->before.profiled_ns) * NOTABLE_PERCENT) {
		losses_print(&watch->before, counters);
		watch->quiet_until = now + QUIET_TIME;
	}
	watch->before = *counters;
}
