/* `pyperfd diff`: what grew and what shrank between two saved profiles. */
#pragma once

#include "daemon/cli/options.h"

extern const struct option_table diff_options;

int command_diff(const struct options *options);
