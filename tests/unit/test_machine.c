/* The table of machines. Their unwind rules are compared with readelf's in tests/e2e. */
#include <setjmp.h>
#include <stdarg.h>

#include "unwind/machine.h"

#include <cmocka.h>

static void machines_are_found_by_id_and_by_name(_unused_ void **state)
{
	assert_string_equal(machine_find(EM_RISCV)->name, "riscv64");
	assert_int_equal(machine_find_by_name("arm")->id, EM_ARM);
	assert_null(machine_find(EM_386));
	assert_null(machine_find_by_name("sparc"));
}

/* The bytes and the distances are objdump's. */
static void a_getter_gives_its_variable_away(_unused_ void **state)
{
	static const uint8_t plain[GETTER_SIZE] = { 0x48, 0x8b, 0x05, 0xf9, 0x0f, 0, 0, 0xc3 };
	static const uint8_t guarded[GETTER_SIZE] = { 0xf3, 0x0f, 0x1e, 0xfa, 0x48, 0x8b,
						      0x05, 0xf5, 0xef, 0xff, 0xff, 0xc3 };
	static const uint8_t indirect[GETTER_SIZE] = {
		0x48, 0x8b, 0x05, 0xf9, 0x0f, 0, 0, 0x48, 0x8b, 0, 0xc3
	};
	int64_t distance = 0;

	assert_true(machine_x86_64.decode_getter(plain, &distance));
	assert_int_equal(distance, 0x1000);
	assert_true(machine_x86_64.decode_getter(guarded, &distance));
	assert_int_equal(distance, -0x1000);
	assert_false(machine_x86_64.decode_getter(indirect, &distance));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(machines_are_found_by_id_and_by_name),
		cmocka_unit_test(a_getter_gives_its_variable_away),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
