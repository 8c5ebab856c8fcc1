#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <zlib.h>

#include "random.h"
#include "symbols/dwarf_stream.h"

#include <cmocka.h>

/* Several windows. */
#define SIZE 700000

struct sample {
	uint8_t plain[SIZE];
	int fd;
	struct extent packed;
};

static int make_sample(void **state)
{
	static struct sample sample;
	static uint8_t packed[2 * SIZE];
	uLongf size = sizeof(packed);
	uint64_t seed = 1;

	for (size_t i = 0; i < SIZE; i++)
		sample.plain[i] = random_below(&seed, 256);
	assert_int_equal(compress(packed, &size, sample.plain, SIZE), Z_OK);
	sample.fd = memfd_create("packed", MFD_CLOEXEC);
	sample.packed = (struct extent){ 24, size };
	assert_int_equal(pwrite(sample.fd, packed, size, (off_t)sample.packed.offset), size);
	*state = &sample;
	return 0;
}

static int close_sample(void **state)
{
	return close(((struct sample *)*state)->fd);
}

static void read_both(struct dwarf_stream *stream, struct reader *reader, uint64_t *seed)
{
	size_t size = 1 + random_below(seed, 8);
	char text[8192];

	switch (random_below(seed, 6)) {
	case 0:
		assert_int_equal(stream_byte(stream), reader_byte(reader));
		break;
	case 1:
		assert_int_equal(stream_unsigned(stream, size), reader_unsigned(reader, size));
		break;
	case 2:
		assert_int_equal(stream_uleb(stream), reader_uleb(reader));
		break;
	case 3:
		assert_int_equal(stream_sleb(stream), reader_sleb(reader));
		break;
	case 4:
		assert_true(reader_text(reader, text, sizeof(text)));
		assert_string_equal(stream_text(stream), text);
		break;
	default:
		stream_skip(stream, size);
		reader_skip(reader, size);
	}
}

static void packed_bytes_read_as_plain_ones_through_a_window(void **state)
{
	const struct sample *sample = *state;

	for (uint64_t round = 0; round < 20; round++) {
		_cleanup_(stream_close) struct dwarf_stream stream = {};
		uint64_t seed = round;
		struct reader reader;

		assert_int_equal(stream_open_packed(&stream, sample->fd, sample->packed, SIZE), 0);
		reader_init_memory(&reader, (const char *)sample->plain, SIZE);
		while (reader.position < SIZE - 8192) {
			read_both(&stream, &reader, &seed);
			assert_int_equal(stream_offset(&stream), reader.position);
			assert_int_equal(TAKE(stream.failed, false), TAKE(reader.failed, false));
			assert_true(stream_in_hand(&stream) < SIZE / 4);
		}
		assert_true(stream_is_sound(&stream));
	}
}

static void any_place_can_be_sought_and_the_end_cannot_be_passed(void **state)
{
	static const uint64_t offsets[] = { 5, 400000, 399990, SIZE - 1, 0, 600000 };
	_cleanup_(stream_close) struct dwarf_stream stream = {};
	const struct sample *sample = *state;

	assert_int_equal(stream_open_packed(&stream, sample->fd, sample->packed, SIZE), 0);
	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		stream_seek(&stream, offsets[i]);
		assert_int_equal(stream_byte(&stream), sample->plain[offsets[i]]);
		assert_false(stream.failed);
	}

	stream_seek(&stream, SIZE - 1);
	assert_int_equal(stream_unsigned(&stream, 4), sample->plain[SIZE - 1]);
	assert_true(stream.failed);
	stream_seek(&stream, SIZE + 1);
	assert_true(stream.failed);
	stream_seek(&stream, 1);
	stream_skip(&stream, UINT64_MAX);
	assert_true(stream.failed);
}

static void expect_damage(const struct sample *sample, uint64_t missing, uint64_t size)
{
	const struct extent packed = { sample->packed.offset, sample->packed.size - missing };

	for (int held = 0; held < 2; held++) {
		_cleanup_(stream_close) struct dwarf_stream stream = {};

		assert_int_equal(stream_open_packed(&stream, sample->fd, packed, size), 0);
		if (held)
			stream_hold_all(&stream);
		assert_false(stream_is_sound(&stream));
		assert_true(!held || !stream.size);
	}
}

static void a_wrong_size_or_checksum_is_damage(void **state)
{
	const struct sample *sample = *state;

	expect_damage(sample, 1, SIZE);
	expect_damage(sample, 0, SIZE - 1);
	expect_damage(sample, 0, SIZE + 1);
	assert_int_equal(pwrite(sample->fd, "changed", 7, SIZE / 2), 7);
	expect_damage(sample, 0, SIZE);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_sample, close_sample)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(packed_bytes_read_as_plain_ones_through_a_window),
		TEST(any_place_can_be_sought_and_the_end_cannot_be_passed),
		TEST(a_wrong_size_or_checksum_is_damage),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
