/* sleepers COUNT: that many further threads, which wait until standard input has a byte or ends. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STACK_SIZE 1024

static int rest(__attribute__((unused)) void *argument)
{
	return (int)syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0);
}

/* pthreads would need two mappings each, and a process may have only 65,530. */
int main(int argc, char **argv)
{
	size_t count = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
	char *stacks = calloc(count + 1, STACK_SIZE), byte;

	/* This has the loader bind syscall() now, which takes more stack than the threads have. */
	syscall(SYS_gettid);
	for (size_t i = 1; i <= count; i++) {
		if (!stacks ||
		    clone(rest, stacks + i * STACK_SIZE,
			  CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD, NULL) < 0) {
			perror("cannot start a thread");
			exit(1);
		}
	}
	puts("ready");
	fflush(stdout);
	exit(read(0, &byte, 1) < 0);
}
