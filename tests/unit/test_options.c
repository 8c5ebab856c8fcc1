#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "daemon/cli/command_line.h"

static void test_durations(_unused_ void **state)
{
	static const struct {
		const char *text;
		uint64_t milliseconds; /* 0 if it is refused */
	} cases[] = {
		{ "30", 30000 },
		{ "30s", 30000 },
		{ "2m", 120000 },
		{ "500ms", 500 },
		{ "0.1", 100 },
		{ ".5h", 1800000 },
		{ "7d", 604800000 },
		{ "", 0 },
		{ "0", 0 },
		{ "-1", 0 },
		{ "s", 0 },
		{ "1e3", 0 },
		{ "0x10", 0 },
		{ "nan", 0 },
		{ "inf", 0 },
		{ " 1", 0 },
		{ "1m30s", 0 },
		{ "0.1ms", 0 },
		{ "99999999999999999999", 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct failure failure;
		uint64_t value = 0;

		assert_int_equal(option_parse_duration(cases[i].text, &value, &failure),
				 cases[i].milliseconds ? 0 : -EINVAL);
		assert_int_equal(value, cases[i].milliseconds * NS_PER_MS);
	}
}

static void test_every_form(_unused_ void **state)
{
	static const struct command commands[] = { { "record", .id = COMMAND_RECORD }, {} };
	char *argv[] = { "pyperfd", "-p1,2",	   "--pid=3", "--pid",	 "2",  "-ar",	  "500",    "-o",
			 "-",	    "--gil=false", "--mode",  "off-cpu", "--", "python3", "--help", NULL };
	_cleanup_(options_clear) struct options options = {};
	const struct command *command;
	struct failure failure;

	assert_int_equal(command_line_parse(commands, argv, &command, &options, &failure), 0);
	assert_int_equal(options.pids.count, 3);
	assert_memory_equal(options.pids.items, ((pid_t[]){ 1, 2, 3 }), 3 * sizeof(pid_t));
	assert_true(options.all);
	assert_int_equal(options.profiler.frequency, 500);
	assert_string_equal(options.profiler.types.items[0]->name, "off-cpu");
	assert_string_equal(options.output, "-");
	assert_false(options.profiler.gil_only || options.help);
	assert_ptr_equal(options.program, &argv[13]);
	assert_true(options_given(&options, "frequency"));
	assert_false(options_given(&options, "duration"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_durations),
		cmocka_unit_test(test_every_form),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
