/* Records one profile and writes it. */
#pragma once

#include "daemon/cli/options.h"

/* Returns the exit status. */
int command_record(const struct options *options);
