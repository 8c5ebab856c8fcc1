/* A live view of the hottest functions, in the terminal. */
#pragma once

#include "daemon/cli/options.h"

/* Returns the exit status. */
int command_top(const struct options *options);
