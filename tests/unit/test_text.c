#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <regex.h>
#include <string.h>

#include "base/text.h"
#include "tests/unit/random.h"

static void check(void (*append)(struct buffer *, const char *), const char *text, const char *expected)
{
	_cleanup_(buffer_clear) struct buffer out = {};

	append(&out, text);
	assert_string_equal(buffer_text(&out), expected);
}

static void append_utf8(struct buffer *out, const char *text)
{
	text_append_utf8(out, text, strlen(text));
}

static void test_bad_bytes_stay_distinct(_unused_ void **state)
{
	check(append_utf8, "naïve 函数 🐍\n", "naïve 函数 🐍\n");
	check(append_utf8, "caf\xe9", "caf\\xe9");
	check(append_utf8, "\xed\xb3\xa9", "\\xed\\xb3\\xa9"); /* a surrogate */
	check(append_utf8, "\xc0\x80", "\\xc0\\x80");
	check(append_utf8, "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80");
	check(append_utf8, "\xe5\x87", "\\xe5\\x87");
}

static void test_validity_agrees_with_the_standard(_unused_ void **state)
{
	/* The well-formed byte sequences of Unicode, and the bytes at the edges of their ranges. */
	static const char grammar[] =
		"^([\x01-\x7f]|([\xc2-\xdf]|\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|"
		"([\xe1-\xec\xee\xef]|\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf])"
		"[\x80-\xbf])*$";
	static const char edges[] =
		"a\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xdf\xe0\xec\xed\xef\xf0\xf3\xf4\xf5\xf8\xff";
	regex_t valid;
	uint64_t seed = 1;

	assert_int_equal(regcomp(&valid, grammar, REG_EXTENDED | REG_NOSUB), 0);
	for (int i = 0; i < 100000; i++) {
		char text[6] = "";

		for (uint32_t size = 1 + random_below(&seed, 5); size-- > 0;)
			text[size] = edges[random_below(&seed, sizeof(edges) - 1)];
		assert_int_equal(text_is_utf8(text, strlen(text)), regexec(&valid, text, 0, NULL, 0) == 0);
	}
	regfree(&valid);
}

static void test_printable_text_has_no_controls(_unused_ void **state)
{
	check(text_append_printable, "a\033[2J\r\n\x7f", "a\\x1b[2J\\x0d\\x0a\\x7f");
	check(text_append_printable, "\xc2\x9b|\x9b", "\\u009b|\\x9b");
	check(text_append_printable, "é\xe2\x80\xa8", "é\\u2028");
}

static void test_prefix_splits_no_character(_unused_ void **state)
{
	static const size_t expected[] = { 0, 1, 1, 1, 1, 5, 5, 7, 7 };

	for (size_t limit = 0; limit < ARRAY_SIZE(expected); limit++)
		assert_int_equal(text_prefix_size("a🐍é", limit), expected[limit]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_bad_bytes_stay_distinct),
		cmocka_unit_test(test_validity_agrees_with_the_standard),
		cmocka_unit_test(test_printable_text_has_no_controls),
		cmocka_unit_test(test_prefix_splits_no_character),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
