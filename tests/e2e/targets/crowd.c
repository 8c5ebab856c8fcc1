/* crowd COUNT: starts that many idle processes, prints a line, and ends them when the standard input ends. */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	size_t count = argc == 2 ? strtoul(argv[1], NULL, 10) : 1;
	pid_t *children = calloc(count, sizeof(*children));

	for (size_t i = 0; i < count; i++) {
		if (!children || (children[i] = fork()) < 0)
			err(1, "cannot start a process");
		while (children[i] == 0)
			pause();
	}
	puts("started");
	fflush(stdout);
	getchar();

	/* One by one, since thousands that wake at once would stall the whole machine. */
	for (size_t i = 0; i < count; i++) {
		kill(children[i], SIGKILL);
		waitpid(children[i], NULL, 0);
	}
	free(children);
	return 0;
}
