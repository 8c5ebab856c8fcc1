#include "daemon/http/scrape.h"

#include <string.h>

#include "daemon/cli/option_table.h"
#include "daemon/export/protocol.h"
#include "format/pprof.h"
#include "profile/merge.h"

#define QUOTE(number) #number
#define DIGITS(macro) QUOTE(macro)

/* Returns 0 unless `text` is a number from 1 to `max`. */
static unsigned parse_count(const char *text, unsigned max)
{
	struct failure ignored;
	unsigned number;

	return option_read_number(text, 1, max, &number, &ignored) < 0 ? 0 : number;
}

const char *scrape_init(struct scrape *scrape, const struct scrape_query *query)
{
	*scrape = (struct scrape){
		.seconds = query->seconds ? parse_count(query->seconds, SCRAPE_MAX_SECONDS) :
					    SCRAPE_DEFAULT_SECONDS,
		.pid = query->pid ? (pid_t)parse_count(query->pid, INT32_MAX) : 0,
		.service = query->service,
	};

	if (scrape->seconds == 0)
		return "seconds must be a whole number from 1 to " DIGITS(SCRAPE_MAX_SECONDS);
	if (query->pid && scrape->pid == 0)
		return "pid must be a process id";
	if (query->service && !query->service[0])
		return "service must be a service name";
	return NULL;
}

void scrape_clear(struct scrape *scrape)
{
	profile_free(TAKE_PTR(scrape->profile));
}

static bool pick_process(void *context, _unused_ uint32_t id, struct profile_process *process)
{
	const struct scrape *scrape = context;
	const char *service = labels_text(process->labels, "service_name");

	return (!scrape->pid || scrape->pid == process->pid) &&
	       (!scrape->service || strcmp(service, scrape->service) == 0);
}

int scrape_add(struct scrape *scrape, const struct profile *profile)
{
	struct profile_filter filter = { .pick = pick_process, .context = scrape };

	return profile_accumulate(&scrape->profile, profile, &filter);
}

size_t scrape_memory(const struct scrape *scrape)
{
	return scrape->profile ? profile_memory(scrape->profile) : 0;
}

int scrape_encode(const struct scrape *scrape, struct buffer *out)
{
	/* Pyroscope would cut a deeper stack at its leaf end. */
	static const struct pprof_options options = { .max_depth = UPLOAD_MAX_DEPTH };

	return scrape->profile ? pprof_encode(scrape->profile, &options, NULL, out) : -ENODATA;
}
