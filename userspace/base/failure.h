/* How a silent library explains an error that errno alone cannot. The caller owns it, and prints it. */
#pragma once

#include "base/cleanup.h"

struct failure {
	char message[512]; /* the thing and the cause: "cannot open a perf event: permission denied" */
	char remedy[512]; /* whole sentences, or empty */
};

/* Sets the message, empties the remedy and returns `error`, a negative errno that "%m" stands for. */
int failure_set(struct failure *failure, int error, const char *format, ...) _printf_(3, 4);
void failure_advise(struct failure *failure, const char *format, ...) _printf_(2, 3);
