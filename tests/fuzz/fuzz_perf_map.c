/* A /tmp/perf-PID.map. */
#include <assert.h>
#include <fcntl.h>
#include <string.h>

#include "symbols/demangle.h"
#include "symbols/perf_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const uint64_t addresses[] = { 0, 0x1000, 0x1008, 0x2000, 0x7f0000001000, UINT64_MAX };

static int check(_unused_ void *context, size_t index, const struct symbol *chain, size_t length)
{
	assert(length == 1 && chain->start <= addresses[index]);
	assert(!chain->name || (strlen(chain->name) < MAX_SYMBOL_SIZE && !strchr(chain->name, '\n')));
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_close_ int folder_fd = perf_map_open_folder(getpid()), fd = -1;
	char path[32];
	int r;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	unlink(path);
	fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (write(fd, data, size) != (ssize_t)size)
		abort();

	r = perf_map_resolve(folder_fd, getpid(), geteuid(), true, addresses, ARRAY_SIZE(addresses), check,
			     NULL);
	unlink(path);
	assert(r == 0);
	return 0;
}
