/* What rules do to a process, and how a wrong rule or a wrong file is refused. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "daemon/config/process_rules.h"

static struct identity identity;
static struct failure failure;

/* ' stands for ". */
static int parse(const char *text, struct document *document)
{
	_cleanup_free_ char *json = strdup(text);
	int r;

	for (char *c = json; (c = strchr(c, '\''));)
		*c = '"';
	r = document_parse(document, "f", json, strlen(json), &failure);
	return r < 0 ? r : rules_check(document, document->root, &failure);
}

static bool admits(const char *rules, const char *service)
{
	_cleanup_(document_clear) struct document document = { 0 };

	label_list_clear(&identity.labels);
	label_list_clear(&identity.facts);
	labels_set(&identity.labels, "service_name", service);
	labels_set(&identity.labels, "pod", "shop-1");
	labels_set(&identity.facts, "uid", "33");
	if (parse(rules, &document) < 0)
		fail_msg("%s", failure.message);
	return rules_apply(document.root, &identity);
}

static void the_first_action_that_matches_decides(_unused_ void **state)
{
	const char *drop = "[{'match': {'service_name': ['apt*', 'dnf']}, 'action': 'drop'}]";
	const char *select = "[{'match': {'service_name': 'shop-test'}, 'action': 'drop'},"
			     " {'match': {'service_name': 'shop*', 'uid': '33'}, 'action': 'select'},"
			     " {'match': {'service_name': 'shop-api'}, 'action': 'drop'}]";

	assert_true(admits("[]", "shop"));
	assert_false(admits(drop, "apt-daily"));
	assert_false(admits(drop, "dnf"));
	assert_true(admits(drop, "dnf2"));
	assert_true(admits(select, "shop-api"));
	assert_false(admits(select, "shop-test"));
	assert_false(admits(select, "blog"));
	assert_false(admits("[{'match': {'service_name': 'shop', 'uid': '0'}, 'action': 'select'}]", "shop"));
	assert_false(admits("[{'match': {'container_id': ''}, 'action': 'drop'}]", "shop"));
}

static void later_rules_see_what_earlier_ones_did(_unused_ void **state)
{
	assert_true(admits(
		"[{'rename': 'eu-${service_name}', 'labels': {'replica': '${pod}', 'pod': null}},"
		" {'match': {'service_name': 'eu-*', 'replica': '*-1'}, 'labels': {'user': '$${uid}'}},"
		" {'rename': '${namespace}', 'labels': {'empty': '${namespace}'}}]",
		"shop"));
	assert_string_equal(labels_text(identity.labels.view, "service_name"), "eu-shop");
	assert_string_equal(labels_text(identity.labels.view, "replica"), "shop-1");
	assert_string_equal(labels_text(identity.labels.view, "user"), "$33");
	assert_int_equal(identity.labels.view.count, 3);
}

static void faults_are_placed(_unused_ void **state)
{
	static const char *const cases[][2] = {
		{ "{}", "f:1:1: must be a list" },
		{ "[{'action': 'drop'},\n {'acton': 'drop'}]", "f:2:3: [1].acton: unknown key" },
		{ "[{'action': 'drop'},\r\n {'action': 'keep'}]", "f:2:3: [1].action: must be" },
		{ "[{'comment': '[,{\\\"', 'match': {}, 'action': 1}]", "f:1:36: [0].action: must be" },
		{ "[{'match': {'pod': ['a', 3]}, 'action': 'drop'}]", "f:1:26: [0].match.pod[1]: must be" },
		{ "[{'match': {'pod': []}, 'action': 'drop'}]", "f:1:13: [0].match.pod: must be" },
		{ "[{'match': {'team': 'a'}, 'labels': {'team': 'b'}}]",
		  "f:1:13: [0].match.team: a process has no" },
		{ "[{'match': {}}]", "f:1:2: [0]: does nothing" },
		{ "[{'rename': '${pod'}]", "f:1:3: [0].rename: \"${\" must" },
		{ "[{'labels': {'__name__': 'x'}}]", "f:1:14: [0].labels.__name__: a label's name" },
		{ "[{'labels': {'pid': 'x'}}]", "f:1:14: [0].labels.pid: this name is reserved" },
		{ "[{'labels': {'service_name': null}}]",
		  "f:1:14: [0].labels.service_name: this label cannot" },
		{ "[{'rename': 'a',\n  'rename': 'b'}]", "f:2:3: [0].rename: this key appears twice" },
		{ "[\n{'rename': 'a\\u0000b'}]", "f:2:14: a string cannot" },
		{ "[\n'caf\xe9']", "f:2:5: this is not UTF-8" },
		{ "[]\n[]", "f:2:1: this is not valid JSON" },
		{ "\xef\xbb\xbf \n", "f:1:1: the file is empty" },
		{ "", "f:1:1: the file is empty" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		_cleanup_(document_clear) struct document document = { 0 };

		assert_int_equal(parse(cases[i][0], &document), -EINVAL);
		failure.message[strlen(cases[i][1])] = '\0';
		assert_string_equal(failure.message, cases[i][1]);
	}
}

static int parse_repeated(const char *format, int count)
{
	_cleanup_(document_clear) struct document document = { 0 };
	_cleanup_(buffer_clear) struct buffer text = { 0 };

	for (int i = 0; i < count; i++) {
		buffer_puts(&text, i ? "," : "[");
		buffer_printf(&text, format, i);
	}
	buffer_puts(&text, "]");
	return parse(text.data, &document);
}

static void limits_hold(_unused_ void **state)
{
	assert_int_equal(parse_repeated("{'rename': 'n%d'}", 1000), 0);
	assert_int_equal(parse_repeated("{'rename': 'n%d'}", 1001), -EINVAL);
	assert_int_equal(parse_repeated("{'labels': {'l%d': 'x'}}", 16), 0);
	assert_int_equal(parse_repeated("{'labels': {'l%d': 'x'}}", 17), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_first_action_that_matches_decides),
		cmocka_unit_test(later_rules_see_what_earlier_ones_did),
		cmocka_unit_test(faults_are_placed),
		cmocka_unit_test(limits_hold),
	};

	return cmocka_run_group_tests_name("rules", tests, NULL, NULL);
}
