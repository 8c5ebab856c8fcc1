/* Serves the page on loopback, over the daemon's history or over saved profiles. */
#pragma once

#include "daemon/cli/options.h"

extern const struct option_table view_options;

int command_view(const struct options *options);
