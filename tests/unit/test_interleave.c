/* Merging, on stacks written out by hand and on seeded random ones. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "learned_rules.h"
#include "render/interleave.h"
#include "tests/unit/random.h"

#define ROUNDS 20000

/* A letter for each role, in the enum's order. */
static const char role_letters[] = "fcgwuxlpme";
static const char marker_letters[] = "TUPG";

struct example {
	struct raw_stack stack;
	uint8_t roles[MAX_NATIVE_FRAMES];
	char python[MAX_PYTHON_FRAMES];
};

/*
 * Reads a true stack, root first. A letter is a native frame with that role, and a digit a Python frame,
 * which the nearest letter before it runs. After "|" comes what the native walk reached.
 */
static void build(struct example *example, const char *text, bool anchors)
{
	struct raw_stack *stack = &example->stack;
	const char *reached = strchr(text, '|') ?: text;

	memset(example, 0, sizeof(*example));
	stack->attributes.python_status = WALK_COMPLETE;
	stack->attributes.native_status = *reached == '|' ? WALK_FAILED : WALK_COMPLETE;

	for (const char *at = text + strlen(text); at-- > text;) {
		const char *role = strchr(role_letters, *at);

		if (role && at >= reached)
			example->roles[stack->native_count++] = role - role_letters;
		if (role || *at == '|')
			continue;
		if (anchors && (at == text || strchr(role_letters, at[-1])))
			stack->python[stack->python_count].anchor =
				at > reached ? stack->native_count + 1u : ANCHOR_UNPLACED;
		example->python[stack->python_count++] = *at;
	}
}

static const char *merged_text(const struct example *example, enum frame_view view)
{
	static struct merged_stack merged;
	static char text[ARRAY_SIZE(merged.frames) + 1];

	interleave_stacks(&example->stack, example->roles, view, &merged);
	for (size_t i = 0; i < merged.depth; i++) {
		size_t index = merged.frames[i].index;

		if (merged.frames[i].source == MERGED_NATIVE)
			text[i] = role_letters[example->roles[index]];
		else
			text[i] = (merged.frames[i].source == MERGED_PYTHON ? example->python :
									      marker_letters)[index];
	}
	text[merged.depth] = '\0';
	return text;
}

static void views_hide_what_they_should(_unused_ void **state)
{
	static const struct {
		const char *truth;
		bool anchors;
		const char *merged, *python;
	} cases[] = {
		{ "fccmwpe12pffpe3pww", true, "12ff3ww", "123" },
		{ "fccmwpe1pe2pffpe3pww", false, "12ff3ww", "123" },
		{ "ccwe1wwe2", true, "12", "12" }, /* a thread; sort() and its key function */
		{ "fccffpe1", true, "ff1", "1" }, /* a program that embeds Python */
		{ "fccmue1uufcc", true, "1fcc", "1" }, /* stripped: calling an extension, */
		{ "fccmue1uuc", true, "1uuc", "1" }, /* and working */
		{ "fccmu1u", true, "1u", "1" }, /* the loop's cold part has no name either */
		{ "fccmwe1pepw", false, "1w", "1" }, /* a call of the loop that has no frame yet */
		{ "fccmwe1we23w", false, "123w", "123" }, /* throw() */
		{ "fccmwefggpe1pe2", false, "12", "12" }, /* a greenlet, on its parent's frames */
		{ "fcc|pggfpe1pe2", true, "12", "12" }, /* or on what is left of them */
		{ "fcc|epggpe1pe2pe", false, "12", "12" },
		{ "fccmwe1pgg", true, "1gg", "1" }, /* the main one, switching */
		{ "fcc|ewggpfpggc", true, "gfggc", "" }, /* one that runs no Python */
		{ "fccmwe1wxwe2", true, "1G2", "1G2" }, /* a finalizer */
		{ "fccmwe1pf|fpe2w", true, "1Uf2w", "12" },
		{ "fccmwe1pf|fpe2w", false, "1Uf2w", "12" },
		{ "fc|cmwe1", true, "1", "1" }, /* only start-up frames are missing */
		{ "ccff", true, "ccff", "" },
		{ "fccmwepew", true, "Pfccmww", "P" }, /* Python was running, unseen */
	};
	static struct example example;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		build(&example, cases[i].truth, cases[i].anchors);
		assert_string_equal(merged_text(&example, FRAMES_MERGED), cases[i].merged);
		assert_string_equal(merged_text(&example, FRAMES_PYTHON), cases[i].python);
	}
}

static void markers_stand_where_frames_are_missing(_unused_ void **state)
{
	static struct example example;

	build(&example, "fccme12w", true);
	example.stack.attributes.python_status = WALK_TRUNCATED;
	example.stack.python[1].anchor = ANCHOR_UNPLACED;
	assert_string_equal(merged_text(&example, FRAMES_FULL), "fccmeT12w");

	example.stack.attributes.python_status = WALK_FAILED;
	example.stack.attributes.flags = SAMPLE_COLLECTING;
	assert_string_equal(merged_text(&example, FRAMES_MERGED), "P12Gw");
}

static void a_greenlet_has_no_callers(_unused_ void **state)
{
	static struct example example;

	for (int anchors = 0; anchors < 2; anchors++) {
		build(&example, "fc|wepggpe1pfpe2pg", anchors);
		assert_string_equal(merged_text(&example, FRAMES_FULL), "gpe1pfpe2pg");
	}
}

static void only_a_fault_that_is_shown_counts(_unused_ void **state)
{
	static struct example example;
	static struct merged_stack merged;

	/* One gap is among the frames that start the interpreter, and the other is in what it calls. */
	for (size_t gap = 1; gap <= 5; gap += 4) {
		build(&example, "cfme1pff", true);
		example.stack.native[gap] = CODE_GAP;
		assert_string_equal(merged_text(&example, FRAMES_FULL), gap == 1 ? "cfme1pUf" : "cUme1pff");

		for (enum frame_view view = 0; view < 3; view++) {
			interleave_stacks(&example.stack, example.roles, view, &merged);
			assert_int_equal(merged.unwind_failed,
					 view == FRAMES_FULL || (view == FRAMES_MERGED && gap == 1));
		}
	}
}

static void whole_stacks_come_out_as_they_were(_unused_ void **state)
{
	static struct example example;
	uint64_t seed = 1;

	for (int round = 0; round < ROUNDS; round++) {
		bool anchors = round % 2;
		char truth[512] = "";

		for (size_t size = 0, limit = random_below(&seed, 200); size < limit;) {
			truth[size++] = "fcwupe"[random_below(&seed, 6)];
			for (uint32_t frames = anchors ? 1 + random_below(&seed, 4) : 1;
			     truth[size - 1] == 'e' && frames;) {
				memset(truth + size, '0' + (int)random_below(&seed, 10), frames);
				size += TAKE(frames, 0);
			}
		}
		build(&example, truth, anchors);
		assert_string_equal(merged_text(&example, FRAMES_FULL), truth);
	}
}

/* Anything that raw_stack_fill() can make of a damaged target: only its anchors are in order. */
static void build_nonsense(struct example *example, uint64_t *seed)
{
	struct raw_stack *stack = &example->stack;
	uint32_t limit = random_below(seed, 50) ? 12 : MAX_NATIVE_FRAMES + 1, anchor = 0,
		 kinds = random_below(seed, 6);

	stack->native_count = random_below(seed, limit);
	stack->python_count = random_below(seed, limit);
	stack->attributes.native_status = WALK_COMPLETE + random_below(seed, 3);
	stack->attributes.python_status = WALK_COMPLETE + random_below(seed, 3);
	stack->attributes.flags = random_below(seed, 64) & (SAMPLE_FRAME_POINTERS | SAMPLE_COLLECTING);
	for (size_t i = 0; i < stack->native_count; i++)
		example->roles[i] = random_below(seed, ROLE_EVAL + 1);

	for (size_t i = 0; i < stack->python_count; i++) {
		uint32_t kind = random_below(seed, kinds + 1);

		anchor += kind > 1 ? 1 + random_below(seed, 3) : 0;
		stack->python[i].anchor = !kind					    ? 0 :
					  kind > 1 && anchor <= stack->native_count ? anchor :
										      ANCHOR_UNPLACED;
	}
}

static void no_frame_is_lost_or_moved(_unused_ void **state)
{
	static struct example example;
	static struct merged_stack merged;
	uint64_t seed = 2;

	for (int round = 0; round < 3 * ROUNDS; round++) {
		enum frame_view view = round % 3;
		size_t python, native, shown = 0;

		build_nonsense(&example, &seed);
		interleave_stacks(&example.stack, example.roles, view, &merged);
		python = example.stack.python_count;
		native = example.stack.native_count;

		for (size_t i = 0; i < merged.depth; i++) {
			const struct merged_frame *frame = &merged.frames[i];

			if (frame->source == MERGED_PYTHON)
				assert_int_equal(frame->index, --python);
			if (frame->source == MERGED_NATIVE) {
				assert_true(frame->index < native);
				native = frame->index;
				shown++;
			}
		}
		assert_int_equal(python, 0);
		if (view != FRAMES_MERGED &&
		    !memchr(example.roles, ROLE_GREENLET, example.stack.native_count))
			assert_int_equal(shown, view == FRAMES_FULL ? example.stack.native_count : 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(views_hide_what_they_should),
		cmocka_unit_test(markers_stand_where_frames_are_missing),
		cmocka_unit_test(a_greenlet_has_no_callers),
		cmocka_unit_test(only_a_fault_that_is_shown_counts),
		cmocka_unit_test(whole_stacks_come_out_as_they_were),
		cmocka_unit_test(no_frame_is_lost_or_moved),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
