#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/json.h"

static void check(cJSON *root, enum json_style style, const char *expected)
{
	_cleanup_(buffer_clear) struct buffer out = {};

	json_print(&out, root, style);
	cJSON_Delete(root);
	assert_string_equal(buffer_text(&out), expected);
}

static void test_text_cannot_end_a_script_or_drive_a_terminal(_unused_ void **state)
{
	check(json_text("</script><!--"), JSON_COMPACT, "\"\\u003c/script>\\u003c!--\"");
	check(json_text("\033\x7f\xc2\x9b\xe2\x80\xa8é"), JSON_COMPACT, "\"\\u001b\\u007f\\u009b\\u2028é\"");
	check(json_text("\"\\\n\xff"), JSON_COMPACT, "\"\\\"\\\\\\n\\\\xff\"");
}

static void test_integers_are_exact(_unused_ void **state)
{
	check(json_integer(9007199254740993), JSON_COMPACT, "9007199254740993");
	check(json_integer(INT64_MIN), JSON_COMPACT, "-9223372036854775808");
}

static void test_indentation_is_not_escaped(_unused_ void **state)
{
	cJSON *root = cJSON_CreateObject();

	json_add(json_add(root, "a", cJSON_CreateArray()), NULL, json_text("\t"));
	check(root, JSON_INDENTED, "{\n  \"a\": [\"\\t\"]\n}");
}

static void test_a_missing_item_fails_the_whole(_unused_ void **state)
{
	_cleanup_(cJSON_Deletep) cJSON *root = cJSON_CreateObject();
	_cleanup_(buffer_clear) struct buffer out = {};
	cJSON *list = json_add(root, "list", cJSON_CreateArray());

	json_add(json_add(list, NULL, NULL), "orphan", json_integer(1));
	json_add(list, NULL, json_integer(2));
	json_print(&out, root, JSON_COMPACT);
	assert_int_equal(buffer_status(&out), -ENOMEM);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_text_cannot_end_a_script_or_drive_a_terminal),
		cmocka_unit_test(test_integers_are_exact),
		cmocka_unit_test(test_indentation_is_not_escaped),
		cmocka_unit_test(test_a_missing_item_fails_the_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
