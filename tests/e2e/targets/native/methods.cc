/* Inlined methods, whose entries in DWARF get their names from declarations elsewhere. */
namespace shapes
{
extern volatile int sink;
volatile int sink;

struct Box {
	void grow(int by);
};

union Cell {
	void fill(int with);
};

inline __attribute__((always_inline)) void Cell::fill(int with)
{
	sink = with * 3;
}

inline __attribute__((always_inline)) void Box::grow(int by)
{
	Cell().fill(by);
	sink = by + 7;
}
}

extern "C" void work(int size)
{
	shapes::Box().grow(size);
}
