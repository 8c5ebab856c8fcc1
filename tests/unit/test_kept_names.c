/* What is kept about a file between questions. The file is a copy of this program. */
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "elf/object_cache.h"
#include "symbols/symbols.h"

#include <cmocka.h>

static struct object_cache *new_cache(void)
{
	struct object_cache *cache;

	assert_int_equal(object_cache_new(&cache), 0);
	return cache;
}

static int copy_of_self(void)
{
	_cleanup_close_ int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	int fd = memfd_create("copy", MFD_CLOEXEC);

	assert_true(sendfile(fd, self, NULL, INT32_MAX) > 0);
	return fd;
}

static struct object_file *adopt(struct object_cache *cache, int fd)
{
	struct object_file *file;

	assert_int_equal(object_cache_adopt(cache, dup(fd), &file), 0);
	return file;
}

static int print_function(void *out, _unused_ size_t index, const struct symbol *chain,
			  _unused_ size_t length)
{
	assert_non_null(chain->file);
	buffer_printf(out, "%s %s", chain->name, basename(chain->file));
	return 0;
}

/* One round, which asks about a byte of the function. */
static void expect(struct object_cache *cache, int fd, const char *function, uint64_t offset,
		   const char *source)
{
	const struct symbol_options options = { .search = { .root_fd = -1 } };
	_cleanup_(buffer_clear) struct buffer found = {}, expected = {};
	struct object_file *file = adopt(cache, fd);
	uint64_t address;

	assert_int_equal(object_file_lookup(file, function, &address, NULL), 0);
	address += offset;
	assert_int_equal(symbols_resolve(file, &options, &address, 1, print_function, &found), 0);
	object_file_unref(file);
	object_cache_trim(cache);

	buffer_printf(&expected, "%s %s", function, source);
	assert_string_equal(buffer_text(&found), buffer_text(&expected));
}

static void only_a_new_unit_is_read_and_only_a_new_function_takes_a_pass(_unused_ void **state)
{
	_cleanup_(object_cache_freep) struct object_cache *cache = new_cache();
	_cleanup_close_ int fd = copy_of_self();

	for (uint64_t offset = 0; offset < 8; offset++)
		expect(cache, fd, "buffer_printf", offset, "buffer.c");
	assert_int_equal(cache->dwarf_readings, 1);
	assert_int_equal(cache->symbol_passes, 1);

	expect(cache, fd, "buffer_clear", 0, "buffer.c");
	assert_int_equal(cache->dwarf_readings, 1);
	assert_int_equal(cache->symbol_passes, 2);

	expect(cache, fd, "object_cache_trim", 0, "object_cache.c");
	expect(cache, fd, "buffer_clear", 1, "buffer.c");
	assert_int_equal(cache->dwarf_readings, 2);
	assert_int_equal(cache->symbol_passes, 3);
}

static void after_a_few_passes_new_functions_take_none(_unused_ void **state)
{
	static const char *const functions[] = { "buffer_printf", "buffer_clear",    "buffer_puts",
						 "buffer_append", "buffer_truncate", "buffer_extend" };
	_cleanup_(object_cache_freep) struct object_cache *cache = new_cache();
	_cleanup_close_ int fd = copy_of_self();

	for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
		expect(cache, fd, functions[i], 0, "buffer.c");
	assert_int_equal(cache->symbol_passes, 4);
}

/* The size, the inode and the build id stay. */
static void rewrite(int fd, const char *old, const char *new)
{
	size_t size = strlen(old) + 1;
	struct stat before, after;
	char *contents;

	assert_int_equal(fstat(fd, &before), 0);
	contents = mmap(NULL, before.st_size, PROT_READ, MAP_SHARED, fd, 0);
	for (char *at = contents; (at = memmem(at, contents + before.st_size - at, old, size));)
		assert_int_equal(pwrite(fd, new, size, at - contents), size);
	munmap(contents, before.st_size);

	/* A file's clock moves in ticks. */
	do
		assert_int_equal(futimens(fd, (struct timespec[]){ before.st_atim, before.st_mtim }) |
					 fstat(fd, &after),
				 0);
	while (after.st_ctim.tv_nsec == before.st_ctim.tv_nsec);
}

static void a_rewritten_file_gets_no_old_name(_unused_ void **state)
{
	_cleanup_(object_cache_freep) struct object_cache *cache = new_cache();
	_cleanup_close_ int fd = copy_of_self();

	expect(cache, fd, "buffer_printf", 0, "buffer.c");
	rewrite(fd, "buffer_printf", "edited_printf");
	rewrite(fd, "buffer.c", "edited.c");
	expect(cache, fd, "edited_printf", 0, "edited.c");
	expect(cache, fd, "edited_printf", 1, "edited.c");
}

static void set_index_size(struct object_cache *cache, int fd, size_t size)
{
	_cleanup_(object_file_unrefp) struct object_file *file = adopt(cache, fd);

	file->memos[MEMO_LINE_INDEX]->bytes = size;
}

static void without_room_for_its_index_a_file_keeps_its_answers(_unused_ void **state)
{
	_cleanup_(object_cache_freep) struct object_cache *cache = new_cache();
	_cleanup_close_ int large = copy_of_self(), small = copy_of_self();

	expect(cache, large, "buffer_printf", 0, "buffer.c");
	set_index_size(cache, large, INDEX_BUDGET);
	expect(cache, small, "buffer_printf", 0, "buffer.c");
	assert_int_equal(cache->dwarf_readings, 2);

	expect(cache, large, "buffer_printf", 0, "buffer.c");
	expect(cache, small, "buffer_printf", 1, "buffer.c");
	assert_int_equal(cache->dwarf_readings, 2);
	assert_int_equal(cache->symbol_passes, 2);

	expect(cache, large, "buffer_printf", 1, "buffer.c");
	assert_int_equal(cache->dwarf_readings, 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_new_unit_is_read_and_only_a_new_function_takes_a_pass),
		cmocka_unit_test(after_a_few_passes_new_functions_take_none),
		cmocka_unit_test(a_rewritten_file_gets_no_old_name),
		cmocka_unit_test(without_room_for_its_index_a_file_keeps_its_answers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
