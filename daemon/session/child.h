/* The process of `-- COMMAND`. It is forked first and then held, so that sampling can begin with its exec. */
#pragma once

#include <sys/types.h>

#include "base/failure.h"

#define EXIT_CANNOT_RUN 127

/* A zeroed one is no process, and every function but child_release() accepts that. */
struct child {
	char *const *argv;
	pid_t pid;
	bool held;
	int socket; /* while it is held */
	bool ended;
	int status; /* as a shell would give it, once it has ended */
};

/*
 * Call it before blocking or ignoring signals, which the command would inherit. With `silent` the command's
 * standard streams are /dev/null.
 */
int child_fork(struct child *child, char *const *argv, bool silent, struct failure *failure);
/* Returns once the command has been executed, or could not be. */
int child_release(struct child *child, struct failure *failure);
/* Whether it has been started and has not ended. It does not block. */
bool child_running(struct child *child);
/* A held child ends without running the command; one that runs is left alone. Suits _cleanup_(). */
void child_clear(struct child *child);
