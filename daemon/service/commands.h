/*
 * `pyperfd daemon` and `pyperfd history`. Each returns the exit status, and has a table of its own options.
 */
#pragma once

#include "daemon/options.h"
#include "daemon/service/settings.h"

int command_daemon(const struct options *command_line);

extern const struct option_table history_options;
int command_history(const struct options *command_line);
