/* Simulates a CPU's clocks as the kernel runs them, against jobs that keep a schedule. */
#include <setjmp.h>
#include <stdarg.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "kernel/tick_periods.h"
#include "random.h"

#include <cmocka.h>

#define JOBS 8
#define RUNS 100
#define DURATION (30 * NS_PER_SECOND)

static const unsigned frequencies[] = { 19, 25, 99, 100 };

static uint64_t random_word(uint64_t *seed)
{
	return (uint64_t)random_below(seed, UINT32_MAX) << 33;
}

/* The jobs take equal turns, and all of them once in each `cycle`. Returns the number of ticks. */
static unsigned simulate(uint64_t period, uint64_t cycle, uint64_t *seed, unsigned ticks[JOBS])
{
	unsigned total = 0;

	for (uint64_t start = 0, lifetime; start < DURATION; start += lifetime) {
		uint64_t periods[CLOCKS_PER_CPU];

		lifetime = tick_periods_lifetime(period, random_word(seed));
		tick_periods_draw(period, lifetime, random_word(seed), periods);
		for (size_t i = 0; i < CLOCKS_PER_CPU; i++) {
			for (uint64_t now = start + periods[i]; now < MIN(start + lifetime, DURATION);
			     now += periods[i], total++)
				ticks[now % cycle * JOBS / cycle]++;
		}
	}
	return total;
}

/* Errors are measured against the variance that ticks at wholly random times would have. */
static void check_schedule(unsigned frequency, uint64_t cycle, uint64_t *seed)
{
	double expected = (double)DURATION / NS_PER_SECOND * frequency, squares = 0, total = 0;
	double variance = expected / JOBS * (JOBS - 1) / JOBS;

	for (int run = 0; run < RUNS; run++) {
		unsigned ticks[JOBS] = {}, count = simulate(NS_PER_SECOND / frequency, cycle, seed, ticks);

		assert_in_range(count, 0.98 * expected, 1.02 * expected);
		total += count;
		for (size_t job = 0; job < JOBS; job++) {
			double error = ticks[job] - (double)count / JOBS;

			assert_true(error * error < 6 * 6 * variance);
			squares += error * error;
		}
	}
	assert_true(squares / (RUNS * JOBS) < 1.5 * variance);
	assert_in_range(total, 0.998 * RUNS * expected, 1.002 * RUNS * expected);
}

static void no_schedule_is_favoured_and_totals_are_unbiased(_unused_ void **state)
{
	uint64_t seed = 1;

	for (size_t i = 0; i < ARRAY_SIZE(frequencies); i++) {
		uint64_t period = NS_PER_SECOND / frequencies[i];
		const uint64_t cycles[] = { NS_PER_MS,	10 * NS_PER_MS, 100 * NS_PER_MS, NS_PER_SECOND,
					    period / 2, period,		3 * period / 2,	 2 * period,
					    3 * period, 8 * period };

		for (size_t j = 0; j < ARRAY_SIZE(cycles); j++)
			check_schedule(frequencies[i], cycles[j], &seed);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		no_schedule_is_favoured_and_totals_are_unbiased) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
