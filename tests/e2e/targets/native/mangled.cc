// A chain of calls through C++'s kinds of names, and then through Rust's two schemes, as rustc writes them.
#define FRAME __attribute__((noinline))
#define KEEP_FRAME() __asm__ volatile("")

void legacy(long rounds) __asm__("_ZN6shapes6Circle4area17h8d1c2f0b5e6a7394E");
void v0(long rounds) __asm__("_RNvNtCs1234_6shapes5solid6volume");

FRAME void v0(long rounds)
{
	while (rounds--)
		KEEP_FRAME();
}

FRAME void legacy(long rounds)
{
	v0(rounds);
	KEEP_FRAME();
}

namespace geometry {
template <typename Number, int size> struct Grid {
	FRAME void operator()(Number rounds) const
	{
		auto each = [](Number count) __attribute__((always_inline)) {
			legacy(count);
			KEEP_FRAME();
		};
		each(rounds);
	}
};

namespace {
FRAME void unnamed(long rounds)
{
	Grid<long, 3>()(rounds);
	KEEP_FRAME();
}
}
}

extern "C" void work(long rounds)
{
	geometry::unnamed(rounds);
	KEEP_FRAME();
}
