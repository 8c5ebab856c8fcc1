#include "daemon/history/store.h"

#include <dirent.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/text.h"
#include "daemon/runtime/state_files.h"
#include "format/pprof.h"

/* 20260301T031000.000Z-10000ms.v1.pb.gz, and for a further type 20260301T031000.000Z-10000ms.wall.v1.pb.gz */
#define NAME_DATE "%Y%m%dT%H%M%S"
#define NAME_SIZE 96

static const char *format_name(const struct stored_profile *stored, char name[NAME_SIZE])
{
	time_t seconds = (time_t)(stored->start / NS_PER_SECOND);
	struct tm date;
	size_t length = strftime(name, NAME_SIZE, NAME_DATE, gmtime_r(&seconds, &date));

	snprintf(name + length, NAME_SIZE - length, ".%03" PRIu64 "Z-%" PRIu64 "ms%s%s.v1.pb.gz",
		 stored->start % NS_PER_SECOND / NS_PER_MS, stored->duration / NS_PER_MS,
		 stored->type ? "." : "", stored->type ? stored->type->name : "");
	return name;
}

bool store_parse_name(const char *name, struct stored_profile *ret)
{
	struct stored_profile stored = { 0 };
	struct tm date = { 0 };
	char *rest = strptime(name, NAME_DATE ".", &date), canonical[NAME_SIZE];

	if (!rest)
		return false;
	stored.start = (uint64_t)timegm(&date) * NS_PER_SECOND + strtoull(rest, &rest, 10) * NS_PER_MS;
	if (!text_starts_with(rest, "Z-"))
		return false;
	stored.duration = strtoull(rest + 2, NULL, 10) * NS_PER_MS;

	for (size_t i = 0; strcmp(name, format_name(&stored, canonical)) != 0; i++) {
		if (i == PROFILE_TYPE_COUNT)
			return false;
		stored.type = &profile_types[i];
	}
	*ret = stored;
	return true;
}

static int compare_start(const void *a, const void *b)
{
	return COMPARE(((const struct stored_profile *)a)->start, ((const struct stored_profile *)b)->start);
}

static int list(struct store *store, bool writer)
{
	const struct dirent *entry;

	while ((entry = readdir(store->directory))) {
		struct stored_profile stored;
		struct stat status;

		if (writer)
			state_file_remove_draft(dirfd(store->directory), entry->d_name);
		if (!store_parse_name(entry->d_name, &stored) ||
		    fstatat(dirfd(store->directory), entry->d_name, &status, 0) < 0 ||
		    !S_ISREG(status.st_mode))
			continue;

		stored.bytes = state_file_footprint(status.st_size);
		if (array_push(&store->profiles, stored) < 0)
			return -ENOMEM;
		store->bytes += stored.bytes;
	}
	array_sort(&store->profiles, compare_start);
	return 0;
}

int store_open(struct store *store, const char *state_directory, bool writer, struct failure *failure)
{
	int r;

	if (asprintf(&store->path, "%s/profiles", state_directory) < 0) {
		store->path = NULL;
		return failure_set(failure, -ENOMEM, "cannot open the history: %m");
	}
	if (writer && ((mkdir(store->path, 0700) < 0 && errno != EEXIST) || access(store->path, W_OK) < 0))
		return failure_set(failure, -errno, "cannot write to %s: %m", store->path);

	store->directory = opendir(store->path);
	r = store->directory ? list(store, writer) : -errno;
	return r < 0 ? failure_set(failure, r, "cannot read %s: %m", store->path) : 0;
}

void store_close(struct store *store)
{
	if (store->directory)
		closedir(store->directory);
	array_clear(&store->profiles);
	free(store->path);
	*store = (struct store){ 0 };
}

int store_read(const struct store *store, const struct stored_profile *stored, struct profile **ret)
{
	_cleanup_(buffer_clear) struct buffer data = { 0 };
	char name[NAME_SIZE];
	int r = file_read(dirfd(store->directory), format_name(stored, name), PPROF_MAX_READ_BYTES, &data);

	return r < 0 ? r : pprof_read(data.data, data.size, ret);
}

static void delete_first(struct store *store, size_t count)
{
	if (count == 0)
		return;

	for (size_t i = 0; i < count; i++) {
		char name[NAME_SIZE];

		unlinkat(dirfd(store->directory), format_name(&store->profiles.items[i], name), 0);
		store->bytes -= store->profiles.items[i].bytes;
	}
	store->profiles.count -= count;
	memmove(store->profiles.items, store->profiles.items + count,
		store->profiles.count * sizeof(*store->profiles.items));
}

static void delete_oldest(struct store *store, uint64_t max_bytes, uint64_t ended_before)
{
	uint64_t bytes = store->bytes;
	size_t count = 0;

	ARRAY_FOREACH(stored, &store->profiles) {
		if (bytes <= max_bytes && stored->start + stored->duration >= ended_before)
			break;
		bytes -= stored->bytes;
		count++;
	}
	delete_first(store, count);
}

void store_trim(struct store *store, uint64_t max_bytes, uint64_t max_age)
{
	uint64_t now = clock_now(CLOCK_REALTIME);

	delete_oldest(store, max_bytes, now - MIN(max_age, now));
}

void store_delete_oldest(struct store *store)
{
	delete_first(store, 1);
}

uint64_t store_free_space(const struct store *store)
{
	struct statvfs disk;

	if (fstatvfs(dirfd(store->directory), &disk) < 0 || disk.f_blocks == 0)
		return UINT64_MAX;
	return (uint64_t)disk.f_bavail * disk.f_frsize;
}

/* Someone who wants the disk space back may have removed the whole directory. */
static int restore_directory(struct store *store)
{
	DIR *directory;

	if (mkdir(store->path, 0700) < 0 && errno != EEXIST)
		return -errno;
	directory = opendir(store->path);
	if (!directory)
		return -errno;

	closedir(store->directory);
	store->directory = directory;
	store->profiles.count = 0;
	store->bytes = 0;
	return list(store, true);
}

int store_write(struct store *store, const struct profile_info *info, bool first, const struct buffer *pprof,
		uint64_t max_bytes)
{
	/* Both ends are rounded the same way, so that the names of successive intervals meet exactly. */
	uint64_t start = info->start / NS_PER_MS, end = (info->start + info->duration) / NS_PER_MS;
	struct stored_profile stored = { start * NS_PER_MS, (end - start) * NS_PER_MS,
					 first ? NULL : info->type, state_file_footprint(pprof->size) };
	struct stat status;
	char name[NAME_SIZE];
	int r = 0;

	if (stored.bytes > max_bytes)
		return -EFBIG;
	if (fstat(dirfd(store->directory), &status) < 0 || status.st_nlink == 0)
		r = restore_directory(store);
	if (r < 0)
		return r;

	delete_oldest(store, max_bytes - stored.bytes, 0);
	r = array_reserve(&store->profiles, store->profiles.count + 1);
	if (r >= 0)
		r = file_write(dirfd(store->directory), format_name(&stored, name), 0600, pprof->data,
			       pprof->size);
	if (r < 0)
		return r;

	store->profiles.items[store->profiles.count++] = stored;
	store->bytes += stored.bytes;
	return 0;
}
