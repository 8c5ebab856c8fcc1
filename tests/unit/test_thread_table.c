#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "base/clock.h"
#include "stacks/thread_table.h"

#include <cmocka.h>

static uint32_t add(struct thread_table *table, uint32_t tid, uint64_t start, uint64_t seconds)
{
	const struct sample_record sample = { .header = { .image = 1, .time = seconds * NS_PER_SECOND },
					      .tid = tid,
					      .thread_start = start,
					      .name = "kernel's" };
	uint32_t index;

	assert_int_equal(thread_table_add(table, &sample, &index), 0);
	return index;
}

static void add_named(struct thread_table *table, uint32_t tid, uint64_t start, const char *name)
{
	uint32_t index = add(table, tid, start, 0);

	table->threads.items[index].python_name = strdup(name);
}

static void begin_next_batch(struct thread_table *table)
{
	struct thread_table next = {};

	assert_int_equal(thread_table_hand_on(table, &next), 0);
	thread_table_clear(table);
	*table = next;
}

/* For a thread that is alone in a batch, and whose name cannot be read any more. */
static void expect_name(struct thread_table *table, uint32_t tid, uint64_t start, const char *name)
{
	struct thread_table next = {};
	uint32_t index = add(table, tid, start, 0);

	assert_int_equal(thread_table_hand_on(table, &next), 0);
	assert_string_equal(thread_name(&table->threads.items[index]), name);
	thread_table_clear(table);
	*table = next;
}

static void thread_stays_the_same_however_long_it_rests(_unused_ void **state)
{
	_cleanup_(thread_table_clear) struct thread_table table = {};

	assert_int_equal(add(&table, 7, 100, 1), 0);
	assert_int_equal(add(&table, 8, 100, 1), 1);
	assert_int_equal(add(&table, 7, 100, 3600), 0);
}

static void samples_of_a_reused_id_find_their_own_threads_in_any_order(_unused_ void **state)
{
	_cleanup_(thread_table_clear) struct thread_table table = {};
	const uint64_t starts[] = { 200, 100, 200, 300, 100, 300 };
	const uint32_t threads[] = { 0, 1, 0, 2, 1, 2 };

	for (int round = 0; round < 2; round++)
		for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
			assert_int_equal(add(&table, 7, starts[i], 1), threads[i]);
}

static void sample_without_a_start_is_of_the_latest_thread(_unused_ void **state)
{
	_cleanup_(thread_table_clear) struct thread_table table = {};

	assert_int_equal(add(&table, 7, 0, 1), 0);
	assert_int_equal(add(&table, 7, 100, 2), 0);
	assert_int_equal(add(&table, 7, 200, 3), 1);
	assert_int_equal(add(&table, 7, 0, 4), 1);
}

static void last_name_outlives_its_batch_but_goes_to_no_other_thread(_unused_ void **state)
{
	_cleanup_(thread_table_clear) struct thread_table table = {};

	add_named(&table, 7, 100, "first");
	begin_next_batch(&table);
	add_named(&table, 7, 100, "renamed");
	for (int i = 0; i < 5; i++)
		begin_next_batch(&table);

	expect_name(&table, 7, 100, "renamed");
	expect_name(&table, 7, 0, "renamed");
	expect_name(&table, 7, 200, "kernel's");
	expect_name(&table, 8, 100, "kernel's");
}

static void past_names_have_a_budget_and_keep_those_in_use(_unused_ void **state)
{
	_cleanup_(thread_table_clear) struct thread_table table = {};

	add_named(&table, 1, 100, "standing");
	add_named(&table, 2, 100, "gone");
	for (uint32_t tid = 3; tid < 100000; tid++) {
		add_named(&table, tid, 100, "short");
		if (tid % 1000 == 0)
			expect_name(&table, 1, 100, "standing");
	}
	expect_name(&table, 2, 100, "kernel's");
	assert_in_range(table.past.current.threads.bytes + table.past.old.threads.bytes, 1, 3 << 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(thread_stays_the_same_however_long_it_rests),
		cmocka_unit_test(samples_of_a_reused_id_find_their_own_threads_in_any_order),
		cmocka_unit_test(sample_without_a_start_is_of_the_latest_thread),
		cmocka_unit_test(last_name_outlives_its_batch_but_goes_to_no_other_thread),
		cmocka_unit_test(past_names_have_a_budget_and_keep_those_in_use),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
