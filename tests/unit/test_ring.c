/* The ring's reader where its position passes 32 bits, which a real ring takes hours to reach. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <linux/bpf.h>

#include "kernel/ring.h"

static int append(void *context, const void *record, size_t size)
{
	uint32_t *digits = context;

	assert_int_equal(size, sizeof(uint32_t));
	*digits = *digits * 10 + *(const uint32_t *)record;
	return 0;
}

static void records_are_read_across_four_gibibytes(_unused_ void **state)
{
	/*
	 * A record here is its length, a word of the kernel's, a number and padding. Reading starts at the
	 * last.
	 */
	uint32_t data[4][4] = { { 4, 0, 2 }, { 4 | BPF_RINGBUF_BUSY_BIT, 0, 3 }, { 4, 0, 9 }, { 4, 0, 1 } };
	uint64_t consumer = (UINT64_C(1) << 32) - sizeof(data[0]);
	uint32_t producer = 2 * sizeof(data[0]), digits = 0;
	struct ring ring = { &consumer, &producer, (const char *)data, sizeof(data) };

	assert_int_equal(ring_read(&ring, ring_end(&ring), append, &digits), 0);
	assert_int_equal(digits, 12);

	data[1][0] = 4;
	assert_int_equal(ring_read(&ring, ring_end(&ring), append, &digits), 0);
	assert_int_equal(digits, 123);
	assert_int_equal(consumer, (UINT64_C(1) << 32) + producer);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(records_are_read_across_four_gibibytes) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
