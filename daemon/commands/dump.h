/* Prints the stack of every thread, running or blocked, without stopping any. */
#pragma once

#include "daemon/cli/options.h"

/* Returns the exit status. */
int command_dump(const struct options *options);
