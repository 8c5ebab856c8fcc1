#include "daemon/export/accounting.h"

#include "base/clock.h"
#include "daemon/runtime/log.h"

#define QUIET_TIME (600 * NS_PER_SECOND)

static const char *const drop_descriptions[] = {
#define DESCRIPTION(name, description) description,
	EXPORT_DROP_REASONS(DESCRIPTION)
#undef DESCRIPTION
};

bool trouble_is_news(uint64_t *last_time)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC);
	bool news = !*last_time || now - *last_time > QUIET_TIME;

	*last_time = now;
	return news;
}

void tally_use(struct tally *tally, enum backend_kind kind, bool used)
{
	pthread_mutex_lock(&tally->lock);
	tally->counters.backends[kind].used = used;
	pthread_mutex_unlock(&tally->lock);
}

void tally_sent(struct tally *tally, enum backend_kind kind, size_t bytes)
{
	pthread_mutex_lock(&tally->lock);
	tally->counters.backends[kind].uploads_sent++;
	tally->counters.backends[kind].bytes_sent += bytes;
	pthread_mutex_unlock(&tally->lock);
}

void tally_retried(struct tally *tally, enum backend_kind kind)
{
	pthread_mutex_lock(&tally->lock);
	tally->counters.backends[kind].uploads_retried++;
	pthread_mutex_unlock(&tally->lock);
}

void tally_spooled(struct tally *tally, enum backend_kind kind, int change, size_t bytes)
{
	pthread_mutex_lock(&tally->lock);
	tally->counters.backends[kind].spool_uploads += change;
	tally->counters.backends[kind].spool_bytes += change * (int64_t)bytes;
	pthread_mutex_unlock(&tally->lock);
}

void tally_dropped(struct tally *tally, enum backend_kind kind, enum drop_reason reason, const char *detail)
{
	bool news;

	pthread_mutex_lock(&tally->lock);
	tally->counters.backends[kind].dropped[reason]++;
	news = trouble_is_news(&tally->last_drop[kind][reason]);
	pthread_mutex_unlock(&tally->lock);

	if (news)
		log_warning("%s: dropping uploads because %s%s%s", backend_name(kind),
			    drop_descriptions[reason], detail ? ": " : "", detail ? detail : "");
}

void tally_read(struct tally *tally, struct exporter_counters *ret)
{
	pthread_mutex_lock(&tally->lock);
	*ret = tally->counters;
	pthread_mutex_unlock(&tally->lock);
}
