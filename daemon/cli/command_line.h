/* From argv to a command and its options, and the text of --help. */
#pragma once

#include "daemon/cli/options.h"

struct command {
	const char *name;
	enum command_id id;
	const char *arguments; /* for the usage line */
	const char *summary;
	const struct option_table *own_options; /* or NULL */
	int (*run)(const struct options *options); /* returns the exit status */
};

/* The first command is the one that needs no name. An entry without a name ends the list. */
int command_line_parse(const struct command *commands, char *const *argv, const struct command **ret_command,
		       struct options *options, struct failure *failure);

void command_line_help(const struct command *commands, const struct command *command, FILE *out);
