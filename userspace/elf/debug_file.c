#include "elf/debug_file.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/procfs.h"
#include "base/text.h"
#include "elf/compressed_section.h"
#include "elf/debuginfod.h"
#include "elf/object_cache.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define MAX_CHECKSUMMED_SIZE (UINT64_C(256) << 20)
#define CHECKSUMS 4

struct debug_files {
	struct memo memo;
	char *on_host; /* the name that it was found by, for searches that have no path */
	bool not_on_host;
	struct object_file *embedded;
	bool unpacked;
	/* Of the last candidates, by id. */
	struct checksum {
		uint64_t id;
		bool matches;
	} checksums[CHECKSUMS];
	size_t checksum_count;
};

static void debug_files_clear(struct memo *memo)
{
	struct debug_files *found = (struct debug_files *)memo;

	free(found->on_host);
	object_file_unref(found->embedded);
}

/* A debug package may be installed while the daemon runs. */
static void debug_files_rest(struct memo *memo)
{
	((struct debug_files *)memo)->not_on_host = false;
}

static const struct memo_type debug_files_type = {
	.slot = MEMO_DEBUG_FILE,
	.size = sizeof(struct debug_files),
	.clear = debug_files_clear,
	.rest = debug_files_rest,
};

/* The target chose the name, so on the host only the debug directory counts. */
static int find_on_host(const char *name)
{
	_cleanup_close_ int root_fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (!text_starts_with(name, DEBUG_DIRECTORY "/") || strstr(name, "/../"))
		return -EPERM;
	return procfs_find_in_root(root_fd, name, 0);
}

int debug_candidate_find(const struct debug_search *search, enum debug_place place, const char *name)
{
	switch (place) {
	case DEBUG_ON_HOST:
		return find_on_host(name);
	case DEBUG_IN_ROOT:
		return search->root_fd < 0 ? -ENOENT : procfs_find_in_root(search->root_fd, name, 0);
	case DEBUG_ON_SERVER:
		return debuginfod_fetch(name);
	default:
		return -ENOENT;
	}
}

int debug_candidate_open(const struct debug_search *search, enum debug_place place, const char *name)
{
	_cleanup_close_ int fd = debug_candidate_find(search, place, name);

	return fd < 0 ? fd : procfs_reopen_regular(fd);
}

/* Takes `fd`, which may be an error. An empty `build_id` asks for none in particular. */
static struct object_file *adopt(struct object_file *file, int fd, const char *build_id)
{
	_cleanup_(object_file_unrefp) struct object_file *candidate = NULL;

	if (fd < 0 || object_cache_adopt(file->cache, fd, &candidate) < 0 || candidate == file ||
	    (build_id[0] && strcmp(candidate->image.build_id, build_id) != 0))
		return NULL;
	return TAKE_PTR(candidate);
}

/* What is being looked for. */
struct wanted {
	struct object_file *file;
	const struct debug_search *search;
	const char *build_id; /* or "", and then the checksum of the file's link decides */
};

static bool has_checksum(const struct elf_image *image, uint32_t expected)
{
	uint8_t chunk[32768];
	uLong checksum = 0;

	for (uint64_t at = 0; at < image->size; at += sizeof(chunk)) {
		size_t size = MIN(sizeof(chunk), image->size - at);

		if (read_exactly(image->fd, at, chunk, size) < 0)
			return false;
		checksum = crc32(checksum, chunk, size);
	}
	return checksum == expected;
}

/* This takes reading all of the candidate. */
static bool is_linked(struct object_file *file, const struct object_file *candidate)
{
	struct debug_files *found = object_file_memo(file, &debug_files_type);
	struct debug_link link;
	bool matches;

	for (size_t i = 0; i < CHECKSUMS; i++)
		if (found->checksums[i].id == candidate->id)
			return found->checksums[i].matches;
	if (!elf_image_debug_link(&file->image, &link) ||
	    candidate->image.size > MAX_CHECKSUMMED_SIZE - file->cache->checksummed)
		return false;

	file->cache->checksummed += candidate->image.size;
	matches = has_checksum(&candidate->image, link.checksum);
	found->checksums[found->checksum_count++ % CHECKSUMS] = (struct checksum){ candidate->id, matches };
	return matches;
}

static struct object_file *try_name(const struct wanted *wanted, enum debug_place place, const char *name)
{
	struct object_file *file = wanted->file;
	_cleanup_(object_file_unrefp) struct object_file *candidate =
		adopt(file, file->cache->open_candidate(wanted->search, place, name), wanted->build_id);

	return candidate && (wanted->build_id[0] || is_linked(file, candidate)) ? TAKE_PTR(candidate) : NULL;
}

/* These two leave the last name that they tried in `name`. */
static struct object_file *try_build_id(const struct wanted *wanted, enum debug_place place,
					char name[PATH_MAX])
{
	if (!wanted->build_id[0])
		return NULL;

	snprintf(name, PATH_MAX, DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", wanted->build_id,
		 wanted->build_id + 2);
	return try_name(wanted, place, name);
}

/* The places where GDB looks. */
static struct object_file *try_link(const struct wanted *wanted, enum debug_place place, const char *path,
				    char name[PATH_MAX])
{
	static const char *const folders[][2] = { { DEBUG_DIRECTORY, "" }, { "", "" }, { "", ".debug/" } };
	struct object_file *debug = NULL;
	struct debug_link link;

	if (!path || !elf_image_debug_link(&wanted->file->image, &link))
		return NULL;

	for (size_t i = 0; i < (place == DEBUG_ON_HOST ? 1 : ARRAY_SIZE(folders)) && !debug; i++)
		if (snprintf(name, PATH_MAX, "%s%.*s%s%s", folders[i][0], (int)(text_base_name(path) - path),
			     path, folders[i][1], link.name) < PATH_MAX)
			debug = try_name(wanted, place, name);
	return debug;
}

static struct object_file *search_host(const struct wanted *wanted, struct debug_files *found)
{
	struct object_file *debug = found->on_host ? try_name(wanted, DEBUG_ON_HOST, found->on_host) : NULL;
	char name[PATH_MAX];

	if (debug || found->not_on_host)
		return debug;

	debug = try_build_id(wanted, DEBUG_ON_HOST, name) ?:
			try_link(wanted, DEBUG_ON_HOST, wanted->search->path, name);
	free(found->on_host);
	found->on_host = debug ? strdup(name) : NULL;
	found->not_on_host = !debug && wanted->search->path;
	return debug;
}

/* Other users' processes map the same file, so only one who could have changed it may name its code. */
static bool may_describe(const struct object_file *candidate, const struct object_file *file)
{
	struct stat theirs, own;

	return fstat(candidate->image.fd, &theirs) == 0 && fstat(file->image.fd, &own) == 0 &&
	       (theirs.st_uid == 0 || theirs.st_uid == own.st_uid);
}

static struct object_file *search_root(const struct wanted *wanted)
{
	const char *path = wanted->search->path_in_root ?: wanted->search->path;
	_cleanup_(object_file_unrefp) struct object_file *debug = NULL;
	char name[PATH_MAX];

	if (!path)
		return NULL;

	debug = try_name(wanted, DEBUG_HELD, "") ?: try_build_id(wanted, DEBUG_IN_ROOT, name);
	debug = debug ?: try_link(wanted, DEBUG_IN_ROOT, path, name);
	return debug && may_describe(debug, wanted->file) ? TAKE_PTR(debug) : NULL;
}

static struct object_file *ask_servers(const struct wanted *wanted)
{
	if (!wanted->search->debuginfod || !wanted->build_id[0])
		return NULL;
	return try_name(wanted, DEBUG_ON_SERVER, wanted->build_id);
}

struct object_file *debug_file_find(struct object_file *file, const struct debug_search *search)
{
	struct debug_files *found = object_file_memo(file, &debug_files_type);
	const struct wanted wanted = { file, search, file->image.build_id };

	if (!found)
		return NULL;
	return search_host(&wanted, found) ?: search_root(&wanted) ?: ask_servers(&wanted);
}

struct object_file *debug_file_supplement(struct object_file *file, const struct debug_search *search)
{
	struct supplement_link link;
	const struct wanted wanted = { file, search, link.build_id };
	char name[PATH_MAX], path[2 * PATH_MAX];
	struct object_file *supplement = NULL;
	const char *shared;

	if (!elf_image_supplement_link(&file->image, &link))
		return NULL;

	/* Distributions keep these in one directory, and name it by an absolute path or by a relative one. */
	shared = strstr(link.path, "/.dwz/");
	if (shared && strstr(shared, "/../"))
		return NULL;
	snprintf(path, sizeof(path), "%s%s", shared ? DEBUG_DIRECTORY : "", shared ?: link.path);

	supplement = try_build_id(&wanted, DEBUG_ON_HOST, name) ?: try_name(&wanted, DEBUG_ON_HOST, path);
	supplement = supplement ?: try_build_id(&wanted, DEBUG_IN_ROOT, name);
	return supplement ?: try_name(&wanted, DEBUG_IN_ROOT, path) ?: ask_servers(&wanted);
}

struct object_file *debug_file_embedded(struct object_file *file)
{
	struct debug_files *found = object_file_memo(file, &debug_files_type);

	if (!found)
		return NULL;

	if (!unpack_must_wait(file->cache) && !found->unpacked &&
	    elf_image_has_data(&file->image, ".gnu_debugdata")) {
		found->unpacked = true;
		found->embedded = adopt(file, unpack_xz_section(file, ".gnu_debugdata"), "");
		found->memo.bytes = found->embedded ? found->embedded->image.size : 0;
	}
	return object_file_ref(found->embedded);
}
