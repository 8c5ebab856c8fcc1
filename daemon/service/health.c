#include "daemon/service/health.h"

#include "base/clock.h"

static void observe(struct symptom *symptom, uint64_t count)
{
	if (count > symptom->count)
		*symptom = (struct symptom){ count, clock_now(CLOCK_MONOTONIC) };
}

void health_observe(struct health *health, const struct history_counters *history,
		    const struct exporter_counters *exporter)
{
	observe(&health->lost, history->profiles_lost);
	observe(&health->evicted, history->profiles_evicted);
	for (enum backend_kind kind = 0; kind < BACKEND_KINDS; kind++)
		for (enum drop_reason reason = 0; reason < DROP_REASONS; reason++)
			observe(&health->dropped[kind][reason], exporter->backends[kind].dropped[reason]);
	health->spool_unwritten = exporter_shortfall(exporter) > 0;
}

static bool is_recent(const struct symptom *symptom, uint64_t interval)
{
	return symptom->last_rise &&
	       clock_now(CLOCK_MONOTONIC) - symptom->last_rise < HEALTH_INTERVALS * interval;
}

void health_describe(const struct health *health, uint64_t interval, struct buffer *out)
{
	if (is_recent(&health->lost, interval))
		buffer_puts(out, "history: new profiles cannot be stored\n");
	if (is_recent(&health->evicted, interval))
		buffer_puts(out, "history: the disk is full, so the oldest profiles are being deleted\n");
	if (health->spool_unwritten)
		buffer_puts(out, "spool: uploads wait in memory because they cannot be written\n");

	for (enum backend_kind kind = 0; kind < BACKEND_KINDS; kind++)
		for (enum drop_reason reason = 0; reason < DROP_REASONS; reason++)
			if (is_recent(&health->dropped[kind][reason], interval))
				buffer_printf(out, "%s: dropping uploads because %s\n", backend_name(kind),
					      drop_description(reason));
}
