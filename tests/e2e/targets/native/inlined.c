/* work() is exported, and hidden() is not. It lies right behind work(), and two calls are inlined into it. */
#define INLINE static inline __attribute__((always_inline))

static void hidden(long rounds) __attribute__((noinline, used));

void work(long rounds)
{
	hidden(rounds); /* the call of hidden */
	__asm__ volatile("");
}

INLINE void innermost(long rounds)
{
	while (rounds--)
		__asm__ volatile("nop; nop; nop; nop");
}

INLINE void middle(long rounds)
{
	innermost(rounds); /* the call of innermost */
}

static void hidden(long rounds)
{
	middle(rounds); /* the call of middle */
}
