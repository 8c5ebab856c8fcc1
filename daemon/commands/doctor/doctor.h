/* `pyperfd doctor`: what works on this host and in given processes, what does not, and the remedy. */
#pragma once

#include "daemon/cli/options.h"

/* Returns the exit status: a failure if anything stands in the way of Python stacks. */
int command_doctor(const struct options *options);
