#include "native/debuginfod.h"

#include <dlfcn.h>

#include "base/cleanup.h"
#include "base/clock.h"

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

static bool load_library(void)
{
	static void *library;

	library = library ?: dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_LOCAL);
	if (!library)
		return false;

	api.begin = dlsym(library, "debuginfod_begin");
	api.set_progressfn = dlsym(library, "debuginfod_set_progressfn");
	api.find_debuginfo = dlsym(library, "debuginfod_find_debuginfo");
	api.end = dlsym(library, "debuginfod_end");
	return api.begin && api.set_progressfn && api.find_debuginfo && api.end;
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
	if (!load_library()) {
		failure_set(failure, -ENOSYS, "cannot use debuginfod: libdebuginfod.so.1 cannot be loaded");
		failure_advise(failure, "On Debian, install libdebuginfod1.");
		return -ENOSYS;
	}
	return 0;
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

	if (!load_library())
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
