/* `pyperfd daemon`: profiles continuously. */
#pragma once

#include "daemon/cli/options.h"

/* Returns the exit status. */
int command_daemon(const struct options *command_line);
