#include "elf/debug_file.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <zlib.h>

#include "base/hash.h"
#include "base/procfs.h"
#include "base/text.h"
#include "elf/compressed_section.h"
#include "elf/debuginfod.h"
#include "elf/object_cache.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define MAX_CHECKSUMMED_SIZE (UINT64_C(256) << 20)
#define LINK_PLACES 3

struct debug_files {
	struct memo memo;
	struct object_file *trusted; /* from the host or a server, and so good for every process */
	/* From a target's root, whose mounts may be gone by the time it is needed. */
	struct object_file *local;
	uint64_t local_root;
	struct object_file *embedded;
	uint64_t rejected_on_host, rejected[LINK_PLACES]; /* the last candidates whose checksum was wrong */
	bool searched_host, asked_server, unpacked;
};

static void debug_files_clear(struct memo *memo)
{
	struct debug_files *found = (struct debug_files *)memo;

	object_file_unref(found->trusted);
	object_file_unref(found->local);
	object_file_unref(found->embedded);
}

/* A debug package may be installed while the daemon runs. */
static void debug_files_rest(struct memo *memo)
{
	((struct debug_files *)memo)->searched_host = false;
}

static const struct memo_type debug_files_type = {
	.slot = MEMO_DEBUG_FILE,
	.size = sizeof(struct debug_files),
	.clear = debug_files_clear,
	.rest = debug_files_rest,
};

/* Takes `fd`, which may be an error. An empty `build_id` asks for none in particular. */
static struct object_file *adopt(struct object_file *file, int fd, const char *build_id)
{
	_cleanup_(object_file_unrefp) struct object_file *candidate = NULL;

	if (fd < 0 || object_cache_adopt(file->cache, fd, &candidate) < 0 || candidate == file ||
	    (build_id[0] && strcmp(candidate->image.build_id, build_id) != 0))
		return NULL;
	return TAKE_PTR(candidate);
}

static struct object_file *open_by_build_id(struct object_file *file, int root_fd, const char *build_id)
{
	char path[PATH_MAX];

	if (!build_id[0])
		return NULL;

	snprintf(path, sizeof(path), DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", build_id, build_id + 2);
	return adopt(file, procfs_open_in_root(root_fd, path), build_id);
}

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

/* Only a file without a build id needs the checksum, which takes reading all of the candidate. */
static bool is_linked(const struct object_file *file, const struct object_file *candidate,
		      const struct debug_link *link, uint64_t *rejected)
{
	const uint64_t traits[] = { candidate->identity, candidate->image.size, candidate->modified.tv_sec,
				    candidate->modified.tv_nsec };
	uint64_t version = hash_bytes(traits, sizeof(traits));

	if (file->image.build_id[0])
		return true;
	if (version == *rejected || candidate->image.size > MAX_CHECKSUMMED_SIZE - file->cache->checksummed)
		return false;

	file->cache->checksummed += candidate->image.size;
	if (has_checksum(&candidate->image, link->checksum))
		return true;

	*rejected = version;
	return false;
}

/* The places where GDB looks. The target chose the path, so on the host only the debug directory counts. */
static struct object_file *open_by_link(struct object_file *file, struct debug_files *found, int root_fd,
					const char *path, bool on_host)
{
	uint64_t *rejected = on_host ? &found->rejected_on_host : found->rejected;
	static const char *const places[LINK_PLACES][2] = { { DEBUG_DIRECTORY, "" },
							    { "", "" },
							    { "", ".debug/" } };
	struct debug_link link;

	if (!path || !elf_image_debug_link(&file->image, &link))
		return NULL;

	for (size_t i = 0; i < (on_host ? 1 : LINK_PLACES); i++) {
		_cleanup_(object_file_unrefp) struct object_file *candidate = NULL;
		char place[2 * PATH_MAX];

		snprintf(place, sizeof(place), "%s%.*s%s%s", places[i][0], (int)(text_base_name(path) - path),
			 path, places[i][1], link.name);
		candidate = adopt(file, procfs_open_in_root(root_fd, place), file->image.build_id);
		if (candidate && is_linked(file, candidate, &link, &rejected[i]))
			return TAKE_PTR(candidate);
	}
	return NULL;
}

static struct object_file *search_root(struct object_file *file, struct debug_files *found, int root_fd,
				       const char *path, bool on_host)
{
	if (root_fd < 0)
		return NULL;
	return open_by_build_id(file, root_fd, file->image.build_id) ?:
		       open_by_link(file, found, root_fd, path, on_host);
}

static int open_host_root(void)
{
	return open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* For a process under chroot(), /proc gives paths from this process's root. */
static const char *path_in_root(const struct debug_search *search)
{
	char link[32], root[PATH_MAX];
	ssize_t size;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", search->root_fd);
	size = readlink(link, root, sizeof(root));
	if (size > 1 && search->path && strncmp(search->path, root, size) == 0 && search->path[size] == '/')
		return search->path + size;
	return search->path;
}

/* Other users' processes map the same file, so only one who could have changed it may name its code. */
static bool may_describe(const struct object_file *candidate, const struct object_file *file)
{
	struct stat theirs, own;

	return fstat(candidate->image.fd, &theirs) == 0 && fstat(file->image.fd, &own) == 0 &&
	       (theirs.st_uid == 0 || theirs.st_uid == own.st_uid);
}

static bool find_local(struct object_file *file, struct debug_files *found, const struct debug_search *search)
{
	struct stat root;

	if (search->root_fd < 0 || fstat(search->root_fd, &root) < 0)
		return false;
	if (found->local && found->local_root == file_key(root.st_dev, root.st_ino) &&
	    object_file_intact(found->local))
		return true;

	object_file_unref(found->local);
	found->local = search_root(file, found, search->root_fd, path_in_root(search), false);
	found->local_root = file_key(root.st_dev, root.st_ino);
	if (found->local && !may_describe(found->local, file))
		object_file_unref(TAKE_PTR(found->local));
	return found->local;
}

struct object_file *debug_file_find(struct object_file *file, const struct debug_search *search)
{
	struct debug_files *found = object_file_memo(file, &debug_files_type);

	if (!found)
		return NULL;

	if (!found->trusted && !found->searched_host) {
		_cleanup_close_ int host_fd = open_host_root();

		found->trusted = search_root(file, found, host_fd, search->path, true);
		found->searched_host = search->path;
	}
	if (found->trusted)
		return object_file_ref(found->trusted);

	if (find_local(file, found, search))
		return object_file_ref(found->local);

	if (search->debuginfod && file->image.build_id[0] && !found->asked_server) {
		int fd = debuginfod_fetch(file->image.build_id);

		found->asked_server = fd != -EBUSY;
		found->trusted = adopt(file, fd, file->image.build_id);
	}
	return object_file_ref(found->trusted);
}

static struct object_file *open_supplement(struct object_file *file, int root_fd, const char *path,
					   const char *build_id)
{
	if (root_fd < 0)
		return NULL;
	return open_by_build_id(file, root_fd, build_id) ?:
		       path ? adopt(file, procfs_open_in_root(root_fd, path), build_id) :
			      NULL;
}

struct object_file *debug_file_supplement(struct object_file *file, const struct debug_search *search)
{
	char path[2 * PATH_MAX];
	_cleanup_close_ int host_fd = -1;
	struct object_file *supplement;
	struct supplement_link link;
	const char *shared;

	if (!elf_image_supplement_link(&file->image, &link))
		return NULL;

	/* Distributions keep these in one directory, and name it by an absolute path or by a relative one. */
	shared = strstr(link.path, "/.dwz/");
	if (shared && strstr(shared, "/../"))
		return NULL;
	snprintf(path, sizeof(path), "%s%s", shared ? DEBUG_DIRECTORY : "", shared ?: link.path);

	host_fd = open_host_root();
	supplement = open_supplement(file, host_fd, shared ? path : NULL, link.build_id) ?:
			     open_supplement(file, search->root_fd, path, link.build_id);
	return supplement || !search->debuginfod ?
		       supplement :
		       adopt(file, debuginfod_fetch(link.build_id), link.build_id);
}

struct object_file *debug_file_embedded(struct object_file *file)
{
	struct debug_files *found = object_file_memo(file, &debug_files_type);

	if (!found)
		return NULL;

	if (!unpack_must_wait(file->cache) && !TAKE(found->unpacked, true) && object_file_intact(file) &&
	    elf_image_has_data(&file->image, ".gnu_debugdata")) {
		found->embedded = adopt(file, unpack_xz_section(file, ".gnu_debugdata"), "");
		found->memo.bytes = found->embedded ? found->embedded->image.size : 0;
	}
	return object_file_ref(found->embedded);
}
