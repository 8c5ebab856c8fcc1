/* Finds the file behind a mapping. A path proves nothing by itself: the file there may have been replaced. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/hash.h"
#include "base/procfs.h"
#include "elf/object_cache.h"

#define MAX_VDSO_SIZE ((uint64_t)256 << 10)
/* No filesystem has this device number. */
#define VDSO_DEVICE UINT64_MAX

static struct object_file *find_alias(struct object_cache *cache, uint64_t alias)
{
	struct object_file *file = map_get(&cache->by_alias, alias);

	return file && object_file_intact(file) ? object_file_ref(file) : NULL;
}

static int open_memory(struct object_cache *cache, const void *data, size_t size, struct object_file **ret)
{
	uint64_t alias = file_key(VDSO_DEVICE, hash_bytes(data, size));
	_cleanup_(object_file_unrefp) struct object_file *file = find_alias(cache, alias);

	if (!file) {
		_cleanup_close_ int fd = memfd_create("vdso", MFD_CLOEXEC);
		int r;

		if (fd < 0)
			return -errno;
		if ((size_t)write(fd, data, size) != size)
			return -EIO;

		r = object_cache_adopt(cache, TAKE_FD(fd), &file) ?: object_cache_set_alias(file, alias);
		if (r < 0)
			return r;
	}

	*ret = TAKE_PTR(file);
	return 0;
}

static int open_foreign_vdso(struct object_cache *cache, const struct mapped_file *mapping,
			     struct object_file **ret)
{
	size_t size = MIN(mapping->end - mapping->start, MAX_VDSO_SIZE);
	_cleanup_free_ void *copy = malloc(size);
	struct object_file *file;
	int r;

	if (!copy)
		return -ENOMEM;

	r = procfs_read_memory(mapping->pid, mapping->start, copy, size);
	if (r == 0)
		r = open_memory(cache, copy, size, &file);
	else if ((file = object_file_ref(cache->foreign_vdso)))
		r = 0;
	if (r < 0)
		return r;

	object_file_unref(cache->foreign_vdso);
	cache->foreign_vdso = object_file_ref(file);
	*ret = file;
	return 0;
}

/* The kernel has one vDSO for each ABI, and places that of a 64-bit process above 4 GiB. */
static int open_vdso(struct object_cache *cache, const struct mapped_file *mapping, struct object_file **ret)
{
	const ElfW(Ehdr) *own = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!own || (mapping->start > UINT32_MAX) != ((uint64_t)(uintptr_t)own >> 32 != 0))
		return open_foreign_vdso(cache, mapping, ret);
	return open_memory(cache, own, own->e_shoff + (size_t)own->e_shnum * own->e_shentsize, ret);
}

static bool is_on_filesystem(int fd, uint32_t magic)
{
	struct statfs filesystem;

	return fstatfs(fd, &filesystem) == 0 && (uint32_t)filesystem.f_type == magic;
}

/* Overlayfs and btrfs give stat() a device for each layer or subvolume, and a mapping another one. */
static bool is_mapped_inode(int fd, const struct stat *status, const struct mapped_file *mapping)
{
	return status->st_ino == mapping->inode &&
	       (status->st_dev == mapping->device || is_on_filesystem(fd, OVERLAYFS_SUPER_MAGIC) ||
		is_on_filesystem(fd, BTRFS_SUPER_MAGIC));
}

/* Overlayfs may show another inode number too. The link reads as the path does from this process's root. */
static bool is_overlay_link_to(int fd, const char *link, const char *path)
{
	char target[PATH_MAX] = "";

	return is_on_filesystem(fd, OVERLAYFS_SUPER_MAGIC) &&
	       readlink(link, target, sizeof(target) - 1) > 0 && strstr(target, path);
}

/* By now the process may have mapped something else at the same addresses. */
static int open_by_address(struct object_cache *cache, const struct mapped_file *mapping,
			   struct object_file **ret)
{
	_cleanup_close_ int path_fd = -1;
	struct stat status;
	char link[80];
	int fd;

	snprintf(link, sizeof(link), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, mapping->pid, mapping->start,
		 mapping->end);
	path_fd = open(link, O_PATH | O_CLOEXEC);
	if (path_fd < 0 || fstat(path_fd, &status) < 0)
		return -errno;
	if (!is_mapped_inode(path_fd, &status, mapping) && !is_overlay_link_to(path_fd, link, mapping->path))
		return -ESTALE;

	fd = procfs_reopen_regular(path_fd);
	return fd < 0 ? fd : object_cache_adopt(cache, fd, ret);
}

static int open_in_root(struct object_cache *cache, const struct mapped_file *mapping,
			struct object_file **ret)
{
	_cleanup_close_ int root_fd = procfs_open_root(mapping->pid);
	_cleanup_close_ int fd = root_fd < 0 ? root_fd : procfs_open_in_root(root_fd, mapping->path);
	struct stat status;

	if (fd < 0)
		return fd;
	if (fstat(fd, &status) < 0 || !is_mapped_inode(fd, &status, mapping))
		return -ESTALE;
	return object_cache_adopt(cache, TAKE_FD(fd), ret);
}

/* The device that /proc gives for a mapping of the file, or 0. The mapping is never touched. */
static dev_t device_when_mapped(int fd)
{
	_cleanup_(fclosep) FILE *maps = fopen("/proc/self/maps", "re");
	void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
	char line[PATH_MAX + 128];
	dev_t device = 0;

	if (page == MAP_FAILED)
		return 0;

	/* START-END PERMISSIONS OFFSET MAJOR:MINOR */
	while (maps && !device && fgets(line, sizeof(line), maps)) {
		char *colon = strchr(line, ':');
		const char *field = colon ? memrchr(line, ' ', colon - line) : NULL;

		if (field && strtoull(line, NULL, 16) == (uintptr_t)page)
			device = makedev(strtoul(field, NULL, 16), strtoul(colon + 1, NULL, 16));
	}
	munmap(page, 1);
	return device;
}

/* The target chose the path, so nothing on the host is read unless it is the very file that it mapped. */
static int open_on_host(struct object_cache *cache, const struct mapped_file *mapping,
			struct object_file **ret)
{
	_cleanup_close_ int path_fd = open(mapping->path, O_PATH | O_CLOEXEC), fd = -1;
	struct stat status;

	if (path_fd < 0 || fstat(path_fd, &status) < 0)
		return -errno;
	if (!is_mapped_inode(path_fd, &status, mapping))
		return -ESTALE;

	fd = procfs_reopen_regular(path_fd);
	if (fd < 0)
		return fd;
	if (status.st_dev != mapping->device && device_when_mapped(fd) != mapping->device)
		return -ESTALE;
	return object_cache_adopt(cache, TAKE_FD(fd), ret);
}

static bool is_settled(int r)
{
	return r == 0 || r == -ENOEXEC || r == -ENOMEM;
}

int object_file_open(struct object_cache *cache, const struct mapped_file *mapping, struct object_file **ret)
{
	_cleanup_(object_file_unrefp) struct object_file *file = NULL;
	uint64_t alias = file_key(mapping->device, mapping->inode);
	int r;

	if (!mapping->inode)
		return strcmp(mapping->path, "[vdso]") == 0 ? open_vdso(cache, mapping, ret) : -ENOEXEC;

	r = open_by_address(cache, mapping, &file);
	if (!is_settled(r))
		r = open_in_root(cache, mapping, &file);
	if (!is_settled(r)) {
		file = find_alias(cache, alias);
		r = file ? 0 : open_on_host(cache, mapping, &file);
	}
	if (r < 0)
		return r;

	r = object_cache_set_alias(file, alias);
	if (r < 0)
		return r;

	*ret = TAKE_PTR(file);
	return 0;
}
