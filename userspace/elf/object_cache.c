#include "elf/object_cache.h"

#include <fcntl.h>
#include <string.h>

#include "base/hash.h"

#define MEMO_BUDGET ((size_t)3 << 20)
/* Each holds a descriptor, and perhaps the disk space of a deleted file. */
#define MAX_UNREFERENCED 128

uint64_t file_key(uint64_t device, uint64_t inode)
{
	uint64_t pair[] = { device, inode };

	return hash_bytes(pair, sizeof(pair));
}

static void forget_key(struct map *map, uint64_t key, const struct object_file *file)
{
	if (map_get(map, key) == file)
		map_remove(map, key);
}

static void drop_memos(struct object_file *file)
{
	for (size_t i = 0; i < MEMO_SLOTS; i++) {
		struct memo *memo = TAKE_PTR(file->memos[i]);

		if (memo)
			memo->type->clear(memo);
		free(memo);
	}
}

static void object_file_free(struct object_file *file)
{
	struct object_cache *cache = file->cache;

	forget_key(&cache->files, file->id, file);
	forget_key(&cache->by_identity, file->identity, file);
	forget_key(&cache->by_alias, file->alias, file);
	drop_memos(file);
	elf_image_clear(&file->image);
	cache->unreferenced--;
	free(file);
}
DEFINE_CLEANUP(struct object_file *, object_file_free)

/* Closing a file lets go of its debug file, hence the rounds. */
static void close_unreferenced(struct object_cache *cache)
{
	struct object_file *file;

	while (cache->unreferenced)
		MAP_FOREACH(file, &cache->files)
			if (!file->references)
				object_file_free(file);
}

int object_cache_new(struct object_cache **ret)
{
	struct object_cache *cache = calloc(1, sizeof(*cache));

	if (!cache)
		return -ENOMEM;

	*ret = cache;
	return 0;
}

void object_cache_free(struct object_cache *cache)
{
	struct object_file *file;

	if (!cache)
		return;

	object_file_unref(cache->foreign_vdso);
	/* Crafted debug links can make files refer to each other. */
	MAP_FOREACH(file, &cache->files)
		drop_memos(file);
	close_unreferenced(cache);
	map_clear(&cache->files);
	map_clear(&cache->by_identity);
	map_clear(&cache->by_alias);
	free(cache);
}

static size_t rest_memos(struct object_file *file)
{
	size_t bytes = 0;

	for (size_t i = 0; i < MEMO_SLOTS; i++) {
		struct memo *memo = file->memos[i];

		if (!memo)
			continue;
		if (memo->type->rest)
			memo->type->rest(memo);
		bytes += memo->type->size + memo->bytes;
	}
	return bytes;
}

struct holder {
	struct object_file *file;
	size_t bytes;
};

static int compare_recency(const void *a, const void *b)
{
	const struct holder *left = a, *right = b;

	return COMPARE(right->file->last_use, left->file->last_use);
}

void object_cache_trim(struct object_cache *cache)
{
	_cleanup_(array_clear) ARRAY(struct holder) holders = {};
	size_t room = MEMO_BUDGET;
	struct object_file *file;

	cache->dwarf_time = cache->unpacked = cache->checksummed = 0;
	close_unreferenced(cache);
	MAP_FOREACH(file, &cache->files) {
		struct holder holder = { file, rest_memos(file) };

		if (holder.bytes && array_push(&holders, holder) < 0)
			drop_memos(file);
	}

	array_sort(&holders, compare_recency);
	ARRAY_FOREACH(holder, &holders) {
		if (holder->bytes <= room)
			room -= holder->bytes;
		else
			drop_memos(holder->file);
	}
	close_unreferenced(cache);
}

void *object_file_memo(struct object_file *file, const struct memo_type *type)
{
	struct memo **memo = &file->memos[type->slot];

	file->last_use = ++file->cache->clock;
	if (!*memo) {
		*memo = calloc(1, type->size);
		if (*memo)
			(*memo)->type = type;
	}
	return *memo;
}

static bool has_same_build_id(const struct object_file *file)
{
	_cleanup_(elf_image_clear) struct elf_image now = { .fd = -1 };

	return file->image.build_id[0] &&
	       elf_image_open(&now, fcntl(file->image.fd, F_DUPFD_CLOEXEC, 0)) == 0 &&
	       strcmp(now.build_id, file->image.build_id) == 0;
}

/* The change time says nothing here, since deleting a file moves it. */
static bool is_unchanged(struct object_file *file, const struct stat *status)
{
	if ((uint64_t)status->st_size != file->image.size)
		return false;
	if (status->st_mtim.tv_sec == file->modified.tv_sec &&
	    status->st_mtim.tv_nsec == file->modified.tv_nsec)
		return true;
	if (!has_same_build_id(file))
		return false;

	file->modified = status->st_mtim; /* merely touched */
	return true;
}

bool object_file_intact(struct object_file *file)
{
	struct stat status;

	return fstat(file->image.fd, &status) == 0 && is_unchanged(file, &status);
}

/* An open descriptor keeps its inode number from being given to another file. */
struct object_file *object_cache_find(struct object_cache *cache, const struct stat *status)
{
	struct object_file *file = map_get(&cache->by_identity, file_key(status->st_dev, status->st_ino));

	return file && is_unchanged(file, status) ? object_file_ref(file) : NULL;
}

static int add_file(struct object_cache *cache, int fd, const struct stat *status, struct object_file **ret)
{
	static uint64_t last_id;
	_cleanup_(object_file_freep) struct object_file *file = malloc(sizeof(*file));
	int r;

	if (!file) {
		close(fd);
		return -ENOMEM;
	}

	*file = (struct object_file){
		.cache = cache,
		.id = ++last_id,
		.identity = file_key(status->st_dev, status->st_ino),
		.modified = status->st_mtim,
	};
	cache->unreferenced++;
	r = elf_image_open(&file->image, fd);
	if (r < 0)
		return r;
	if (map_put(&cache->files, file->id, file) < 0 ||
	    map_put(&cache->by_identity, file->identity, file) < 0)
		return -ENOMEM;

	*ret = object_file_ref(TAKE_PTR(file));
	return 0;
}

int object_cache_adopt(struct object_cache *cache, int fd, struct object_file **ret)
{
	_cleanup_close_ int owned = fd;
	struct object_file *file;
	struct stat status;

	if (fstat(owned, &status) < 0)
		return -errno;

	file = object_cache_find(cache, &status);
	if (file) {
		*ret = file;
		return 0;
	}

	if (cache->unreferenced >= MAX_UNREFERENCED)
		close_unreferenced(cache);
	return add_file(cache, TAKE_FD(owned), &status, ret);
}

int object_cache_set_alias(struct object_file *file, uint64_t alias)
{
	if (file->alias != alias)
		forget_key(&file->cache->by_alias, file->alias, file);
	file->alias = alias;
	return map_put(&file->cache->by_alias, alias, file);
}

struct object_file *object_file_ref(struct object_file *file)
{
	if (file && file->references++ == 0)
		file->cache->unreferenced--;
	return file;
}

void object_file_unref(struct object_file *file)
{
	if (file && --file->references == 0)
		file->cache->unreferenced++;
}
