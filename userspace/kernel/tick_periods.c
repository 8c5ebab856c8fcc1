#include "kernel/tick_periods.h"

#include "base/cleanup.h"
#include "base/clock.h"

/* A draw that is in step misplaces all its ticks, so there should be few. But each draw interrupts every CPU. */
#define PERIODS_PER_DRAW 24
#define MIN_MEAN_LIFETIME (250 * NS_PER_MS)

static double fraction(uint64_t random)
{
	return (double)(random >> 11) / (double)(UINT64_C(1) << 53);
}

/* No tick comes just after a draw, so the draws must not keep a schedule either. */
uint64_t tick_periods_lifetime(uint64_t period, uint64_t random)
{
	return (uint64_t)((0.5 + fraction(random)) *
			  (double)MAX(PERIODS_PER_DRAW * period, MIN_MEAN_LIFETIME));
}

void tick_periods_draw(uint64_t period, uint64_t lifetime, uint64_t random, uint64_t ret[CLOCKS_PER_CPU])
{
	double share = 0.25 + fraction(random) / 4, makeup = 0.5 / (double)lifetime;

	ret[0] = (uint64_t)(1 / (share / (double)period + makeup));
	ret[1] = (uint64_t)(1 / ((1 - share) / (double)period + makeup));
}
