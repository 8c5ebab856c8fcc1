/* Loads a libpython, makes the start of its runtime state unreadable, and spins without ever starting it. */
#include <dlfcn.h>
#include <stdint.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) void spin(void)
{
	while (clock() < CLOCKS_PER_SEC / 5)
		for (volatile int i = 0; i < 100000; i++)
			;
}

int main(int argc, char **argv)
{
	void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
	char *runtime = library ? dlsym(library, "_PyRuntime") : NULL;
	size_t page = getpagesize();

	if (!runtime || mprotect(runtime - (uintptr_t)runtime % page, 2 * page, PROT_NONE) < 0)
		return 1;
	spin();
	_exit(0);
}
