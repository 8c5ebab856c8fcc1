/* `pyperfd report`: summarises, annotates or converts saved profiles. */
#pragma once

#include "daemon/cli/options.h"

extern const struct option_table report_options;

int command_report(const struct options *options);
