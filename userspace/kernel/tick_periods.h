/*
 * Chooses when the CPUs tick. A clock with a fixed period falls in step with work that runs on a schedule, and
 * then sees that work always or never. The kernel has no clock that ticks at random, so each CPU gets two, which
 * share the frequency in a random proportion. Together they tick as often as one would, and each tick is still
 * worth one period. A draw that happens to be in step with something lasts only until the next.
 */
#pragma once

#include <stdint.h>

#define CLOCKS_PER_CPU 2

/* How long a draw is to stay in force. `period` is what one clock alone would have; `random` is any random number. */
uint64_t tick_periods_lifetime(uint64_t period, uint64_t random);
/* A new period restarts a clock, which forfeits half a tick on average. So they give one tick more in a lifetime. */
void tick_periods_draw(uint64_t period, uint64_t lifetime, uint64_t random, uint64_t ret[CLOCKS_PER_CPU]);
