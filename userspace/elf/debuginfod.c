#include "elf/debuginfod.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/library.h"

#define TIME_LIMIT (30 * NS_PER_SECOND)
#define TIME_BETWEEN_ROUNDS (300 * NS_PER_SECOND)

/* As in <elfutils/debuginfod.h>, which building would otherwise need. */
static struct {
	void *(*begin)(void);
	void (*set_progressfn)(void *client, int (*function)(void *client, long done, long total));
	int (*find_debuginfo)(void *client, const char *build_id, int size, char **ret_path);
	void (*end)(void *client);
} api;

static uint64_t deadline;

static int load_library(struct failure *failure)
{
	static const struct library_symbol symbols[] = {
		{ "debuginfod_begin", &api.begin },
		{ "debuginfod_set_progressfn", &api.set_progressfn },
		{ "debuginfod_find_debuginfo", &api.find_debuginfo },
		{ "debuginfod_end", &api.end },
	};

	return api.end ? 0 :
			 library_load("libdebuginfod.so.1", "libdebuginfod1", symbols, ARRAY_SIZE(symbols),
				      failure);
}

int debuginfod_check(struct failure *failure)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	if (!urls || !*urls) {
		failure_set(failure, -EINVAL, "cannot use debuginfod: DEBUGINFOD_URLS is not set");
		failure_advise(failure, "Set it to the servers' addresses. sudo drops it, unless given "
					"--preserve-env=DEBUGINFOD_URLS.");
		return -EINVAL;
	}
	return load_library(failure);
}

static int is_late(_unused_ void *client, _unused_ long done, _unused_ long total)
{
	return clock_now(CLOCK_MONOTONIC) > deadline;
}

int debuginfod_fetch(const char *build_id)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC);
	void *client;
	int fd;

	if (load_library(&(struct failure){}) < 0)
		return -ENOSYS;

	if (!deadline || now > deadline + TIME_BETWEEN_ROUNDS)
		deadline = now + TIME_LIMIT;
	if (now > deadline)
		return -EBUSY;

	client = api.begin();
	if (!client)
		return -ENOMEM;

	api.set_progressfn(client, is_late);
	fd = api.find_debuginfo(client, build_id, 0, NULL); /* a size of 0 says that the id is text */
	api.end(client);
	return fd;
}
