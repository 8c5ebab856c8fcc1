#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <dirent.h>
#include <sys/stat.h>

#include "base/file.h"

static int count_files(const char *directory)
{
	DIR *stream = opendir(directory);
	int count = -2;

	while (readdir(stream))
		count++;
	closedir(stream);
	return count;
}

static void expect_contents(int directory_fd, const char *expected)
{
	_cleanup_(buffer_clear) struct buffer contents = {};

	assert_int_equal(file_read(directory_fd, "file", 100, &contents), 0);
	assert_string_equal(buffer_text(&contents), expected);
}

static void test_file_changes_only_on_commit(_unused_ void **state)
{
	char directory[] = "/tmp/test_file.XXXXXX";
	_cleanup_close_ int fd = open(mkdtemp(directory), O_PATH);
	struct file_draft draft = {};
	struct stat status;

	assert_int_equal(file_write(fd, "file", 0644, "old", 3), 0);
	assert_int_equal(file_draft_open(&draft, fd, "file", 0644), 0);
	fputs("abandoned", draft.stream);
	fflush(draft.stream);
	expect_contents(fd, "old");
	file_draft_clear(&draft);
	expect_contents(fd, "old");
	assert_int_equal(count_files(directory), 1);

	assert_int_equal(file_write(fd, "file", 0600, "new", 3), 0);
	expect_contents(fd, "new");
	assert_int_equal(fstatat(fd, "file", &status, 0), 0);
	assert_int_equal(status.st_mode & 0777, 0600);

	assert_int_equal(mkdirat(fd, "directory", 0700), 0);
	assert_int_equal(file_write(fd, "directory", 0600, "x", 1), -EISDIR);
	assert_int_equal(file_write(fd, "missing/file", 0600, "x", 1), -ENOENT);
	assert_int_equal(count_files(directory), 2);

	unlinkat(fd, "file", 0);
	unlinkat(fd, "directory", AT_REMOVEDIR);
	rmdir(directory);
}

static void test_reading_is_bounded(_unused_ void **state)
{
	_cleanup_(buffer_clear) struct buffer out = {};

	buffer_puts(&out, "kept");
	assert_int_equal(file_read(AT_FDCWD, "/dev/zero", 100000, &out), -EFBIG);
	assert_string_equal(out.data, "kept");
	assert_int_equal(file_read(AT_FDCWD, "/proc/sys/kernel/ostype", 5, &out), -EFBIG);
	assert_int_equal(file_read(AT_FDCWD, "/proc/sys/kernel/ostype", 6, &out), 0);
	assert_string_equal(out.data, "keptLinux\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_file_changes_only_on_commit),
		cmocka_unit_test(test_reading_is_bounded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
