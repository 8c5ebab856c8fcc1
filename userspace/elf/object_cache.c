#include "elf/object_cache.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"

#define MEMO_BUDGET ((size_t)3 << 20)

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

static bool has_memos(const struct object_file *file)
{
	for (size_t i = 0; i < MEMO_SLOTS; i++)
		if (file->memos[i])
			return true;
	return false;
}

void object_cache_close_files(struct object_cache *cache)
{
	struct object_file *file;

	MAP_FOREACH(file, &cache->files) {
		if (file->references)
			continue;

		elf_image_clear(&file->image);
		forget_key(&cache->by_alias, file->alias, file);
		if (!has_memos(file))
			free(map_remove(&cache->files, file->id));
	}
}

int object_cache_new(struct object_cache **ret)
{
	struct object_cache *cache = calloc(1, sizeof(*cache));

	if (!cache)
		return -ENOMEM;

	cache->open_candidate = debug_candidate_open;
	*ret = cache;
	return 0;
}

void object_cache_free(struct object_cache *cache)
{
	struct object_file *file;

	if (!cache)
		return;

	object_file_unref(cache->foreign_vdso);
	MAP_FOREACH(file, &cache->files)
		drop_memos(file);
	object_cache_close_files(cache);
	map_clear(&cache->files);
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
	object_cache_close_files(cache);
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

/* A file with a build id may be touched. The change time says nothing, since deleting a file moves it. */
static uint64_t make_id(const struct elf_image *image, const struct stat *status)
{
	const uint64_t parts[] = {
		status->st_dev,
		status->st_ino,
		image->size,
		image->build_id[0] ? hash_bytes(image->build_id, strlen(image->build_id)) :
				     status->st_mtim.tv_sec * NS_PER_SECOND + status->st_mtim.tv_nsec,
	};

	return hash_bytes(parts, sizeof(parts)) ?: 1;
}

static struct object_file *add_file(struct object_cache *cache, uint64_t id)
{
	_cleanup_free_ struct object_file *file = malloc(sizeof(*file));

	if (!file || map_put(&cache->files, id, file) < 0)
		return NULL;

	*file = (struct object_file){ .cache = cache, .id = id, .image.fd = -1 };
	return TAKE_PTR(file);
}

int object_cache_adopt(struct object_cache *cache, int fd, struct object_file **ret)
{
	_cleanup_(elf_image_clear) struct elf_image image = { .fd = -1 };
	int r = elf_image_open(&image, fd);
	struct object_file *file;
	struct stat status;
	uint64_t id;

	if (r < 0 || fstat(fd, &status) < 0)
		return r ?: -errno;

	id = make_id(&image, &status);
	file = map_get(&cache->files, id) ?: add_file(cache, id);
	if (!file)
		return -ENOMEM;

	if (file->image.fd < 0)
		file->image = TAKE(image, file->image);
	file->modified = status.st_mtim;
	*ret = object_file_ref(file);
	return 0;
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
	if (file)
		file->references++;
	return file;
}

void object_file_unref(struct object_file *file)
{
	if (file)
		file->references--;
}
