#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>

#include "symbols/kallsyms.h"

#include <cmocka.h>

#define KERNEL UINT64_C(0xffffffff81000000)
#define MODULES UINT64_C(0xffffffffc0000000)

static void add(struct kallsyms *table, uint64_t address, const char *rest)
{
	char line[KALLSYMS_NAME_SIZE];

	snprintf(line, sizeof(line), "%016" PRIx64 " %s", address, rest);
	assert_int_equal(kallsyms_add_line(table, line), 0);
}

static void expect(const struct kallsyms *table, uint64_t address, const char *name)
{
	assert_string_equal(kallsyms_find(table, address) ?: "(none)", name ?: "(none)");
}

static void function_reaches_to_the_next_symbol_and_not_past_the_code(_unused_ void **state)
{
	_cleanup_(kallsyms_clear) struct kallsyms table = {};

	add(&table, KERNEL, "T _stext");
	add(&table, KERNEL, "T first");
	add(&table, KERNEL, "t alias");
	add(&table, KERNEL + 0x10, "t $x");
	add(&table, KERNEL + 0x40, "W second");
	add(&table, KERNEL + 0x80, "T _etext");
	add(&table, KERNEL + 0x100, "D data");
	assert_int_equal(kallsyms_finish(&table), 0);

	expect(&table, KERNEL - 1, NULL);
	expect(&table, KERNEL + 0x3f, "first");
	expect(&table, KERNEL + 0x7f, "second");
	expect(&table, KERNEL + 0x80, NULL);
	expect(&table, KERNEL + 0x100, NULL);
}

static void modules_come_in_any_order_and_interleave(_unused_ void **state)
{
	_cleanup_(kallsyms_clear) struct kallsyms table = {};

	add(&table, MODULES + 0x9000, "d outer_data\t[outer]");
	add(&table, MODULES + 0x1040, "t outer_second\t[outer]");
	add(&table, MODULES + 0x1000, "t outer_first\t[outer]");
	add(&table, MODULES + 0x5000, "t inner_only\t[inner]");
	add(&table, MODULES + 0x7000, "t bpf_prog_0123\t[bpf]");
	assert_int_equal(kallsyms_finish(&table), 0);

	expect(&table, MODULES + 0x103f, "outer_first");
	expect(&table, MODULES + 0x1040, "outer_second");
	expect(&table, MODULES + 0x5fff, "inner_only");
	expect(&table, MODULES + 0x7008, NULL);
}

static void each_of_many_functions_is_found(_unused_ void **state)
{
	_cleanup_(kallsyms_clear) struct kallsyms table = {};
	const uint64_t count = 10000;
	char line[32];

	for (uint64_t i = 0; i < count; i++) {
		snprintf(line, sizeof(line), "t function_%" PRIu64, i * i);
		add(&table, KERNEL + 16 * i, line);
	}
	assert_int_equal(kallsyms_finish(&table), 0);

	for (uint64_t i = 0; i < count; i++) {
		snprintf(line, sizeof(line), "function_%" PRIu64, i * i);
		expect(&table, KERNEL + 16 * i + 15, line);
	}
}

static void hidden_addresses_name_nothing(_unused_ void **state)
{
	_cleanup_(kallsyms_clear) struct kallsyms table = {};

	add(&table, 0, "T hidden");
	assert_int_equal(kallsyms_finish(&table), 0);
	assert_false(table.has_addresses);
	expect(&table, KERNEL, NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(function_reaches_to_the_next_symbol_and_not_past_the_code),
		cmocka_unit_test(modules_come_in_any_order_and_interleave),
		cmocka_unit_test(each_of_many_functions_is_found),
		cmocka_unit_test(hidden_addresses_name_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
