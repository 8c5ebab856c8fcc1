/* embed_late LIBPYTHON ARGUMENT...: says "ready", and only once released loads Python and runs it. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	int (*run)(int, char **);
	void *library;

	if (argc < 3 || puts("ready") < 0 || fflush(stdout) != 0 || getchar() < 0)
		return 2;

	library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
	run = library ? dlsym(library, "Py_BytesMain") : NULL;
	if (!run) {
		fprintf(stderr, "%s\n", dlerror());
		return 1;
	}
	return run(argc - 1, argv + 1);
}
