/* Finding the file behind a mapping of a process that has gone. Living ones are in tests/e2e. */
#include <setjmp.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "base/file.h"
#include "elf/object_file.h"

#include <cmocka.h>

#define SAMPLE "tests/fuzz/corpus/symbols/symtab"
#define NO_SUCH_PROCESS INT32_MAX

static char path[] = "/tmp/pyperfd-test-XXXXXX";
static struct object_cache *cache;
static struct mapped_file mapping;

/* It is written under another name first, so it cannot have the inode number of what it replaces. */
static int put_sample(void)
{
	_cleanup_(buffer_clear) struct buffer data = {};

	return file_read(AT_FDCWD, SAMPLE, SIZE_MAX, &data) ?:
		       file_write(AT_FDCWD, path, 0600, data.data, data.size);
}

static int set_up(_unused_ void **state)
{
	struct stat status;

	unlink(path);
	if (put_sample() < 0 || stat(path, &status) < 0)
		return -1;

	mapping = (struct mapped_file){
		.pid = NO_SUCH_PROCESS, .device = status.st_dev, .inode = status.st_ino, .path = path
	};
	return object_cache_new(&cache);
}

static int tear_down(_unused_ void **state)
{
	object_cache_free(cache);
	unlink(path);
	return 0;
}

/* 0 if it cannot be opened. */
static uint64_t id_of_mapping(void)
{
	_cleanup_(object_file_unrefp) struct object_file *file = NULL;

	return object_file_open(cache, &mapping, &file) == 0 ? object_file_id(file) : 0;
}

static void deleted_file_serves_while_it_is_cached(_unused_ void **state)
{
	uint64_t id = id_of_mapping();

	unlink(path);
	assert_int_not_equal(id, 0);
	assert_int_equal(id_of_mapping(), id);
	object_cache_trim(cache);
	assert_int_equal(id_of_mapping(), 0);
}

static void another_file_at_the_path_does_not_serve(_unused_ void **state)
{
	assert_int_equal(put_sample(), 0);
	assert_int_equal(id_of_mapping(), 0);
}

static void same_inode_number_on_another_device_does_not_serve(_unused_ void **state)
{
	mapping.device++;
	assert_int_equal(id_of_mapping(), 0);
}

static void fifo_is_not_opened_even_with_the_right_inode_number(_unused_ void **state)
{
	struct stat status;

	unlink(path);
	assert_int_equal(mkfifo(path, 0600), 0);
	assert_int_equal(stat(path, &status), 0);
	mapping.inode = status.st_ino;
	assert_int_equal(id_of_mapping(), 0);
}

static void touching_keeps_the_id_and_new_contents_get_another(_unused_ void **state)
{
	uint64_t id = id_of_mapping();

	assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){ { 1, 0 }, { 1, 0 } }, 0), 0);
	assert_int_equal(id_of_mapping(), id);
	assert_int_equal(truncate(path, 1000), 0);
	assert_true(id_of_mapping() > id);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(deleted_file_serves_while_it_is_cached, set_up, tear_down),
		cmocka_unit_test_setup_teardown(another_file_at_the_path_does_not_serve, set_up, tear_down),
		cmocka_unit_test_setup_teardown(same_inode_number_on_another_device_does_not_serve, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(fifo_is_not_opened_even_with_the_right_inode_number, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(touching_keeps_the_id_and_new_contents_get_another, set_up,
						tear_down),
	};

	close(mkstemp(path));
	return cmocka_run_group_tests(tests, NULL, NULL);
}
