/* Random units, whose rows and scopes overlap, beside a model that has a chain for each address. */
#include <setjmp.h>
#include <stdarg.h>

#include "random.h"
#include "symbols/line_index.h"

#include <cmocka.h>

#define BASE UINT64_C(0x7f0000001000)
#define SIZE 2048
#define TEXTS 8
#define MAX_LEVEL 5

struct model {
	uint64_t seed;
	struct line_index index;
	uint32_t texts[TEXTS];
	uint32_t scope_count;
	struct modelled {
		uint32_t file, line;
		uint32_t innermost; /* the number of a scope, or 0 */
		size_t depth;
		struct scope scopes[MAX_LEVEL];
	} at[SIZE];
	uint64_t asked[SIZE];
	size_t answers, inlined;
};

static uint32_t any_text(struct model *model)
{
	return model->texts[random_below(&model->seed, TEXTS)];
}

static void add_sequence(struct model *model)
{
	struct line_row row = { .end = BASE + random_below(&model->seed, SIZE) };

	for (size_t left = random_below(&model->seed, 200); left && row.end < BASE + SIZE; left--) {
		uint32_t length = 1 + random_below(&model->seed, left % 50 ? 4 : 300);

		row.start = row.end;
		row.end = MIN(row.start + length, BASE + SIZE);
		if (random_below(&model->seed, 4) == 0)
			row.file = any_text(model);
		if (random_below(&model->seed, 4))
			row.line = random_below(&model->seed, 100) - 5;

		assert_int_equal(line_index_add_row(&model->index, &row), 0);
		for (uint64_t i = row.start - BASE; i < row.end - BASE; i++) {
			model->at[i].file = row.file;
			model->at[i].line = row.line;
		}
	}
}

/* A scope takes those addresses of its caller that no earlier one has taken. */
static void add_scope(struct model *model, uint8_t level, uint32_t caller)
{
	struct scope scope = { level, .is_function = !caller };
	uint32_t number = ++model->scope_count;
	struct code_range items[3];
	code_ranges ranges = { items, 1 + random_below(&model->seed, 3), 3 };

	scope.symbol = random_below(&model->seed, TEXTS);
	scope.call_file = any_text(model);
	scope.call_line = random_below(&model->seed, 100000);
	ARRAY_FOREACH(range, &ranges) {
		range->start = BASE + random_below(&model->seed, SIZE);
		range->end = range->start + random_below(&model->seed, caller ? SIZE / 2 : SIZE / 8);
		for (uint64_t i = range->start - BASE; i < MIN(range->end - BASE, SIZE); i++) {
			if (model->at[i].innermost != caller)
				continue;
			model->at[i].innermost = number;
			model->at[i].scopes[model->at[i].depth++] = scope;
		}
	}
	assert_int_equal(line_index_add_scope(&model->index, &scope, &ranges), 0);

	for (size_t left = random_below(&model->seed, 4); left && level < MAX_LEVEL; left--)
		add_scope(model, level + 1, random_below(&model->seed, 20) ? number : 0);
}

static void make_unit(struct model *model)
{
	struct line_index *index = &model->index;
	struct code_range all = { BASE, BASE + SIZE };

	for (size_t i = 0; i < TEXTS; i++) {
		assert_int_equal(line_index_add_text(index, &"abcdefgh"[i], &model -> texts[i]), 0);
		assert_int_equal(array_push(&index->symbols, model->texts[i]), 0);
	}
	assert_int_equal(line_index_add_unit(index, 0, &(code_ranges){ &all, 1, 1 }), 0);
	line_index_end_listing(index);

	line_index_begin_unit(index, index->units.items);
	for (size_t i = 0; i < 6; i++)
		add_sequence(model);
	assert_int_equal(line_index_end_rows(index, index->units.items), 0);
	for (size_t i = 0; i < 5; i++)
		add_scope(model, 1, 0);
	assert_int_equal(line_index_end_unit(index, index->units.items), 0);
}

static int check_chain(void *context, size_t index, const struct symbol *chain, size_t length)
{
	struct model *model = context;
	const struct modelled *expected = &model->at[model->asked[index] - BASE];
	const char *texts = model->index.texts.data;

	assert_int_equal(index, model->answers++);
	assert_int_equal(length, MAX(expected->depth, 1));
	for (size_t i = 0; i < length; i++) {
		const struct scope *call = i + 1 < length ? &expected->scopes[i + 1] : NULL;

		assert_string_equal(chain[i].name,
				    expected->depth ? &"abcdefgh"[expected->scopes[i].symbol] : "");
		assert_string_equal(chain[i].file, texts + (call ? call->call_file : expected->file));
		assert_int_equal(chain[i].line, call ? call->call_line : expected->line);
	}
	model->inlined += length > 2;
	return 0;
}

static void chains_are_those_of_the_model_whichever_addresses_are_asked_for(_unused_ void **state)
{
	static struct model model;
	size_t inlined = 0;

	for (uint64_t seed = 0; seed < 100; seed++) {
		model = (struct model){ .seed = seed };
		make_unit(&model);
		for (uint32_t one_in = 1; one_in < 1000; one_in *= 9) {
			size_t count = 0;

			for (size_t i = 0; i < SIZE; i++)
				if (random_below(&model.seed, one_in) == 0)
					model.asked[count++] = BASE + i;
			model.answers = 0;
			assert_int_equal(
				line_index_find(&model.index, model.asked, count, check_chain, &model), 0);
			assert_int_equal(model.answers, count);
		}
		inlined += model.inlined;
		line_index_clear(&model.index);
	}
	assert_true(inlined > 10000);
}

static int note_empty_chain(void *context, size_t index, _unused_ const struct symbol *chain, size_t length)
{
	assert_int_equal(length, 0);
	*(unsigned *)context |= 1u << index;
	return 0;
}

static void an_unread_unit_gives_no_answer_and_no_unit_an_empty_one(_unused_ void **state)
{
	_cleanup_(line_index_clear) struct line_index index = {};
	const uint64_t addresses[] = { 99, 100, 199, 200 };
	struct code_range range = { 100, 200 };
	unsigned answered = 0;

	assert_int_equal(line_index_find(&index, addresses, 4, note_empty_chain, &answered), 0);
	assert_int_equal(answered, 0);

	assert_int_equal(line_index_add_unit(&index, 0, &(code_ranges){ &range, 1, 1 }), 0);
	line_index_end_listing(&index);
	assert_int_equal(line_index_find(&index, addresses, 4, note_empty_chain, &answered), 0);
	assert_int_equal(answered, 1 << 0 | 1 << 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(chains_are_those_of_the_model_whichever_addresses_are_asked_for),
		cmocka_unit_test(an_unread_unit_gives_no_answer_and_no_unit_an_empty_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
