/* crowd COUNT: starts that many idle processes and prints a line. They all end with the standard input. */
#include <err.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	long count = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
	char byte;

	while (count-- > 0) {
		pid_t child = fork();

		if (child < 0)
			err(1, "fork");
		if (child == 0)
			_exit(read(STDIN_FILENO, &byte, 1) != 0);
	}
	if (write(STDOUT_FILENO, "\n", 1) < 0)
		err(1, "write");
	while (wait(NULL) > 0)
		;
	return 0;
}
