#include <setjmp.h>
#include <stdarg.h>

#include "base/clock.h"
#include "stacks/thread_table.h"

#include <cmocka.h>

static uint32_t add(struct thread_table *table, uint32_t tid, uint64_t milliseconds)
{
	const struct sample_record sample = { .header = { .image = 1, .time = milliseconds * NS_PER_MS },
					      .tid = tid };
	uint32_t index;

	assert_int_equal(thread_table_add(table, &sample, &index), 0);
	return index;
}

static void id_that_returns_after_a_gap_may_be_another_thread(_unused_ void **state)
{
	_cleanup_(thread_table_clear) struct thread_table table = {};

	assert_int_equal(add(&table, 7, 1000), 0);
	assert_int_equal(add(&table, 8, 1000), 1);
	assert_int_equal(add(&table, 7, 1400), 0);
	assert_int_equal(add(&table, 7, 2000), 2);
}

static void sample_that_is_added_again_later_finds_its_own_thread(_unused_ void **state)
{
	_cleanup_(thread_table_clear) struct thread_table table = {};
	const uint64_t times[] = { 1000, 1400, 1800, 3000, 3100, 5000 };
	const uint32_t threads[] = { 0, 0, 0, 1, 1, 2 };

	for (int round = 0; round < 2; round++)
		for (size_t i = 0; i < ARRAY_SIZE(times); i++)
			assert_int_equal(add(&table, 7, times[i]), threads[i]);

	assert_int_equal(add(&table, 7, 1000), 0);
	assert_int_equal(add(&table, 7, 5400), 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(id_that_returns_after_a_gap_may_be_another_thread),
		cmocka_unit_test(sample_that_is_added_again_later_finds_its_own_thread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
