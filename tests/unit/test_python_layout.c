#include <elf.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "base/file.h"
#include "python/layout.h"

#include <cmocka.h>

#define OTHER_SIZE 12345

static int load(void **state)
{
	struct failure failure;

	return layout_set_new("tests/unit", (struct layout_set **)state, &failure);
}

static int unload(void **state)
{
	layout_set_free(*state);
	return 0;
}

static struct build x86(const char *version)
{
	return (struct build){ .version = version_parse(version), .machine = EM_X86_64, .pointer_size = 8 };
}

static struct layout choose(const struct layout_set *set, struct build build, uint64_t runtime_size)
{
	struct layout layout;

	assert_int_equal(layout_set_choose(set, &build, runtime_size, &layout), 0);
	return layout;
}

static void expect_none(const struct layout_set *set, struct build build)
{
	struct layout layout;

	assert_int_equal(layout_set_choose(set, &build, OTHER_SIZE, &layout), -ENOENT);
}

/* Adds offsets/3.12.0.json as a user's file, with the first `from` in it replaced. */
static int add_edited(struct layout_set *set, const char *from, const char *to, struct failure *failure)
{
	_cleanup_(buffer_clear) struct buffer file = { 0 }, edited = { 0 };
	const char *at;

	assert_int_equal(file_read(AT_FDCWD, "offsets/3.12.0.json", 1 << 20, &file), 0);
	at = strstr(file.data, from);
	assert_non_null(at);
	buffer_printf(&edited, "%.*s%s%s", (int)(at - file.data), file.data, to, at + strlen(from));
	return layout_set_add(set, "edited.json", edited.data, true, failure);
}

static void versions(_unused_ void **state)
{
	static const char *const good[] = { "3.6.0", "3.13.16", "3.15.0a7", "3.14.0b1", "3.15.0rc2" };
	static const char *const bad[] = { "", "3", "3.9", "3.9.", "3.9.256", "3.9.1x", "3.9.1rc", "3.-9.1" };
	char text[VERSION_SIZE];

	assert_int_equal(version_parse("3.11.2"), 0x030b02f0);
	assert_int_equal(version_parse("3.10.0rc2+"), 0x030a00c2);
	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		version_format(version_parse(good[i]), text);
		assert_string_equal(text, good[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(version_parse(bad[i]), 0);
	version_format(VERSION_OF(3, 9), text);
	assert_string_equal(text, "3.9");
}

static void every_series_has_every_target(void **state)
{
	static const uint16_t machines[] = { EM_X86_64, EM_AARCH64, EM_RISCV, EM_ARM };

	/* 2.7 takes the place of 3.5. */
	for (unsigned minor = 5; minor <= 15; minor++)
		for (size_t i = 0; i < ARRAY_SIZE(machines); i++) {
			uint8_t word = machines[i] == EM_ARM ? 4 : 8;
			struct build build = { (minor == 5 ? VERSION_OF(2, 7) : VERSION_OF(3, minor)) | 0xf0,
					       machines[i], .pointer_size = word };

			assert_int_equal(choose(*state, build, OTHER_SIZE).offsets.walker.object_type, word);
			build.free_threaded = true;
			if (minor >= 13)
				assert_true(choose(*state, build, OTHER_SIZE).offsets.walker.object_type >
					    word);
		}
}

static void unknown_builds_get_no_layout(void **state)
{
	struct build traced = x86("3.7.3"), narrow = x86("3.11.2");

	traced.trace_refs = true;
	narrow.pointer_size = 4;
	expect_none(*state, x86("3.99.0"));
	expect_none(*state, x86("3.15.0a1"));
	expect_none(*state, traced);
	expect_none(*state, narrow);
}

static void a_layout_from_headers_alone_says_so(void **state)
{
	struct build build = x86("3.15.0");

	assert_false(choose(*state, build, OTHER_SIZE).untested);
	build.free_threaded = true;
	assert_true(choose(*state, build, OTHER_SIZE).untested);
}

static bool knows_gil(const struct layout_set *set, struct build build, uint64_t runtime_size)
{
	return choose(set, build, runtime_size).offsets.walker.interpreter_gil != PYTHON_ABSENT;
}

static void optional_offsets_need_evidence(void **state)
{
	uint32_t known_size = 459888; /* readelf, on 3.12.0 */
	struct build debug = x86("3.12.3");

	debug.debug = true;
	assert_true(knows_gil(*state, x86("3.12.3"), OTHER_SIZE));
	assert_true(knows_gil(*state, x86("3.12.99"), known_size));
	assert_false(knows_gil(*state, x86("3.12.99"), OTHER_SIZE));
	assert_false(knows_gil(*state, debug, OTHER_SIZE));
}

static void the_code_counter_is_trusted_only_in_a_runtime_of_a_known_size(void **state)
{
	struct layout unsure = choose(*state, x86("3.14.8"), OTHER_SIZE);

	assert_int_equal(unsure.offsets.walker.interpreter_code_counter, PYTHON_ABSENT);
	assert_int_not_equal(choose(*state, x86("3.14.9"), unsure.offsets.runtime_size)
				     .offsets.walker.interpreter_code_counter,
			     PYTHON_ABSENT);
}

static struct layout *add_variant(struct layout_set *set, const char *version, uint32_t runtime_size)
{
	struct layout layout = choose(set, x86("3.12.0"), OTHER_SIZE);

	layout.build = x86(version);
	layout.offsets.runtime_size = runtime_size;
	assert_int_equal(array_push(&set->layouts, layout), 0);
	return &set->layouts.items[set->layouts.count - 1];
}

static void releases_that_differ_are_told_apart(void **state)
{
	struct layout *variant = add_variant(*state, "3.12.7", 777);

	variant->offsets.walker.interpreter_gil = 1000;
	assert_int_equal(choose(*state, x86("3.12.8"), 777).offsets.walker.interpreter_gil, 1000);
	assert_false(knows_gil(*state, x86("3.12.8"), OTHER_SIZE));

	variant->offsets.walker.thread_id += 8;
	expect_none(*state, x86("3.12.8"));
}

static void users_layout_wins_for_its_release(void **state)
{
	struct layout *variant = add_variant(*state, "3.12.0", OTHER_SIZE);

	variant->from_user = true;
	variant->offsets.walker.thread_id = 1000;
	assert_int_equal(choose(*state, x86("3.12.0"), 459888).offsets.walker.thread_id, 1000);
}

static void publish(uint8_t *bytes, uint32_t position, uint64_t value)
{
	memcpy(bytes + position, &value, sizeof(value));
}

static void published_offsets_override(void **state)
{
	struct layout known = choose(*state, x86("3.13.99"), OTHER_SIZE), layout = known;
	const struct python_layout *where = &known.published.walker, *walker = &known.offsets.walker;
	uint8_t bytes[DEBUG_OFFSETS_SIZE] = { 0 };

	publish(bytes, where->thread_frame, 400);
	publish(bytes, known.published.interpreter_gc, 9000);
	publish(bytes, known.published.thread_size, known.offsets.thread_size - 8);
	publish(bytes, where->interpreter_collecting, 24);
	publish(bytes, where->code_first_line, walker->code_first_line + 8);
	publish(bytes, where->code_file, walker->code_file + 8);
	assert_int_equal(layout_apply_published(&layout, bytes), 0);
	assert_int_equal(layout.offsets.objects.thread_running_loop,
			 known.offsets.objects.thread_running_loop - 8);
	assert_int_equal(layout.offsets.walker.thread_frame, 400);
	assert_int_equal(layout.offsets.walker.interpreter_collecting, 9024);
	assert_int_equal(layout.offsets.walker.code_version, walker->code_version + 8);

	publish(bytes, where->thread_frame, UINT64_C(1) << 32);
	assert_int_equal(layout_apply_published(&known, bytes), -EBADMSG);

	publish(bytes, where->thread_frame, 400);
	publish(bytes, where->code_file, walker->code_file + 16);
	assert_int_equal(layout_apply_published(&known, bytes), -EBADMSG);
}

static void bad_files_name_their_fault(void **state)
{
	static const char *const cases[][3] = {
		{ "{", "{,", "invalid JSON at byte" },
		{ "\"format\": 1", "\"format\": 2", "\"format\" is not 1" },
		{ "3.12.0", "2.6.9", "\"version\" is not" },
		{ "3.12.0", "3.5.10", "\"version\" is not" },
		{ "3.12.0", "4.0.0", "\"version\" is not" },
		{ "3.12.0", "2.7.18", "is not a field of that version" },
		{ "3.12.0", "3.13.0", "\"cframe_frame\" is not a field of that version" },
		{ "\"debug\": false", "\"debug\": 0", "\"debug\" is not true or false" },
		{ "aarch64", "sparc", "\"sparc\" is not a known target" },
		{ "\"bytes_data\": 32,", "", "\"bytes_data\" is missing" },
		{ "\"bytes_data\": 32", "\"bytes_data\": -1", "not a possible offset" },
		{ "\"bytes_data\": 32", "\"bytes_data\": 1.5", "not a possible offset" },
		{ "\"bytes_data\": 32", "\"bytes_data\": 1e30", "not a possible offset" },
		{ "\"str_kind_shift\": 2", "\"str_kind_shift\": 40", "not a possible bit number" },
		{ "\"targets\"", "\"target\"", "names no target" },
	};
	struct failure failure;

	assert_int_equal(add_edited(*state, "3.12.0", "3.12.1", &failure), 0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(add_edited(*state, cases[i][0], cases[i][1], &failure), -EINVAL);
		if (!strstr(failure.message, "edited.json") || !strstr(failure.message, cases[i][2]))
			fail_msg("%s: %s", cases[i][2], failure.message);
	}
}

#define WITH_LAYOUTS(test) cmocka_unit_test_setup_teardown(test, load, unload)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(versions),
		WITH_LAYOUTS(every_series_has_every_target),
		WITH_LAYOUTS(unknown_builds_get_no_layout),
		WITH_LAYOUTS(a_layout_from_headers_alone_says_so),
		WITH_LAYOUTS(optional_offsets_need_evidence),
		WITH_LAYOUTS(the_code_counter_is_trusted_only_in_a_runtime_of_a_known_size),
		WITH_LAYOUTS(releases_that_differ_are_told_apart),
		WITH_LAYOUTS(users_layout_wins_for_its_release),
		WITH_LAYOUTS(published_offsets_override),
		WITH_LAYOUTS(bad_files_name_their_fault),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
