/* A live view of the hottest lines and functions, in the terminal. */
#pragma once

#include "daemon/cli/options.h"

/* Returns the exit status. */
int command_top(const struct options *options);
