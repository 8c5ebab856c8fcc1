/* What misleads a search for a return. tests/e2e/test_unwind_rules.py compares ordinary code with its compiler. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "unwind/return_path.h"

#define START 0x10000

#define PUSH_RBP "\x55"
#define POP_RBP "\x5d"
#define PUSH_RBX "\x53"
#define POP_RBX "\x5b"
#define MOV_RSP_TO_RBP "\x48\x89\xe5"
#define SUB_32 "\x48\x83\xec\x20"
#define ADD_32 "\x48\x83\xc4\x20"
#define ALIGN_32 "\x48\x83\xe4\xe0"
#define CALL_RAX "\xff\xd0"
#define JUMP_RAX "\xff\xe0"
#define JNZ(distance) "\x75" distance
#define NOP "\x90"
#define LEAVE "\xc9"
#define RET "\xc3"

struct code {
	struct memory_reader reader;
	char page[CODE_PAGE_SIZE];
};

static bool read_code(struct memory_reader *reader, uint64_t address, void *out, size_t size)
{
	if (address != START || size > CODE_PAGE_SIZE)
		return false;
	memcpy(out, ((struct code *)reader)->page, size);
	return true;
}

static const struct return_path *follow(const char *bytes, size_t offset, bool after_call)
{
	static struct return_path path;
	struct code code = { .reader.read = read_code };

	memset(code.page, 0xcc, sizeof(code.page));
	memcpy(code.page, bytes, strnlen(bytes, sizeof(code.page)));
	assert_int_equal(return_path_follow(&machine_x86_64, &code.reader, START + offset, after_call, &path),
			 0);
	return &path;
}

static void expect(const struct return_path *path, enum unwind_base base, int cfa_offset, int fp, int aux)
{
	const struct unwind_rule rule = { .base = base,
					  .flags = UNWIND_GUESS,
					  .cfa_offset = cfa_offset,
					  .ra = SLOT(-8),
					  .fp = SLOT(fp),
					  .aux = SLOT(aux) };

	assert_memory_equal(&path->rule, &rule, sizeof(rule));
}

static void every_instruction_of_a_realigned_frame(_unused_ void **state)
{
	const char *code = PUSH_RBP MOV_RSP_TO_RBP ALIGN_32 NOP LEAVE RET;

	expect(follow(code, 0, false), UNWIND_SP, 8, 0, 0);
	expect(follow(code, 1, false), UNWIND_SP, 16, -16, 0);
	expect(follow(code, 4, false), UNWIND_FP, 16, -16, 0);
	expect(follow(code, 9, false), UNWIND_FP, 16, -16, 0);
	expect(follow(code, 10, false), UNWIND_SP, 8, 0, 0);
}

static void call_that_never_returns(_unused_ void **state)
{
	const char *code = CALL_RAX NOP PUSH_RBX CALL_RAX POP_RBX RET;

	assert_int_equal(follow(code, 0, false)->rule.base, UNWIND_STOP);
	assert_int_equal(follow(code, 2, true)->rule.base, UNWIND_STOP);
	expect(follow(code, 6, true), UNWIND_SP, 16, 0, -16);
	/* The other branch leads to the function's own return. */
	expect(follow(JNZ("\x03") CALL_RAX RET POP_RBP RET, 0, false), UNWIND_SP, 16, -16, 0);
}

static void loop_that_moves_the_stack_pointer(_unused_ void **state)
{
	for (size_t offset = 0; offset <= 4; offset += 4) {
		assert_int_equal(follow(SUB_32 JNZ("\xfa") ADD_32 ADD_32 RET, offset, false)->rule.base,
				 UNWIND_STOP);
		expect(follow(SUB_32 JNZ("\xfa") LEAVE RET, offset, false), UNWIND_FP, 16, -16, 0);
	}
}

static void no_way_to_a_return(_unused_ void **state)
{
	static const char *const dead_ends[] = { JUMP_RAX RET, "\xeb\xfe" RET, ALIGN_32 RET, PUSH_RBX RET,
						 "\xeb\x80" };

	for (size_t i = 0; i < ARRAY_SIZE(dead_ends); i++)
		assert_int_equal(follow(dead_ends[i], 0, false)->rule.base, UNWIND_STOP);
}

static void instructions_are_alike_until_the_frame_changes(_unused_ void **state)
{
	const struct return_path *path = follow(NOP JNZ("\xfd") ADD_32 NOP RET, 0, false);
	const uint64_t alike[] = { START, START + 1, START + 3 };

	expect(path, UNWIND_SP, 40, 0, 0);
	assert_int_equal(path->alike_count, ARRAY_SIZE(alike));
	assert_memory_equal(path->alike, alike, sizeof(alike));
}

/* The cost is what holds the sampling thread to its budget. */
static void stores_that_are_searched_are_paid_for(_unused_ void **state)
{
	static char code[1024];

	memset(code, *PUSH_RBX, 1000);
	assert_true(follow(code, 0, false)->cost > 10000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_instruction_of_a_realigned_frame),
		cmocka_unit_test(call_that_never_returns),
		cmocka_unit_test(loop_that_moves_the_stack_pointer),
		cmocka_unit_test(no_way_to_a_return),
		cmocka_unit_test(instructions_are_alike_until_the_frame_changes),
		cmocka_unit_test(stores_that_are_searched_are_paid_for),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
