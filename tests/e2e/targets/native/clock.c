/* Spends its time in the vDSO. */
#include <time.h>

void work(long rounds)
{
	struct timespec resolution;

	for (long i = 0; i < rounds / 10; i++)
		clock_getres(CLOCK_MONOTONIC, &resolution);
}
