/* A program that keeps its frame pointers, and spins three calls deep. */
#include <time.h>

#define FRAME __attribute__((noinline))

FRAME void innermost(void)
{
	while (clock() < CLOCKS_PER_SEC / 5)
		for (volatile int i = 0; i < 100000; i++)
			;
}

FRAME void middle(void)
{
	innermost();
}

FRAME void outermost(void)
{
	middle();
}

int main(void)
{
	outermost();
	return 0;
}
