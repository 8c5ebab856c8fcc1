/* `pyperfd history`: merges the stored intervals that a query covers, and writes them in any format. */
#pragma once

#include "daemon/cli/options.h"

/* Returns the exit status. */
int command_history(const struct options *command_line);
