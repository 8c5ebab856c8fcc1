/* Lines of /proc/PID/maps and /proc/PID/stat, with names that a target could choose. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "process/proc_scan.h"

static void proc_files_are_read(_unused_ void **state)
{
	char code[] = "7f00a000-7f00c000 r-xp 0001f000 fe:01 1835       /opt/my lib.so (deleted)\n";
	char data[] = "7f00c000-7f00d000 rw-p 00021000 fe:01 1835       /opt/my lib.so\n";
	struct task_status status;
	struct mapped_file mapped;

	assert_false(mapped_file_parse(data, &mapped));
	assert_true(mapped_file_parse(code, &mapped));
	assert_int_equal(mapped.end - mapped.start, 0x2000);
	assert_int_equal(mapped.offset, 0x1f000);
	assert_int_equal(mapped.device, 0xfe01);
	assert_int_equal(mapped.inode, 1835);
	assert_string_equal(mapped.path, "/opt/my lib.so (deleted)");

	assert_int_equal(task_status_parse("7 (a) R 9 (b) S 5 7 7 0 -1 4194308 0 0", &status), 0);
	assert_string_equal(status.name, "a) R 9 (b");
	assert_int_equal(status.parent, 5);
	assert_true(status.exiting);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(proc_files_are_read) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
