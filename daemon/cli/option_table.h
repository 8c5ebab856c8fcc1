/* Tables of long options. One table drives the command line, --help and the keys of a configuration file. */
#pragma once

#include "base/array.h"
#include "base/failure.h"

enum command_id {
	COMMAND_RECORD = 1 << 0,
	COMMAND_DAEMON = 1 << 1,
	COMMAND_HISTORY = 1 << 2,
	COMMAND_TOP = 1 << 3,
	COMMAND_DUMP = 1 << 4,
	COMMAND_DOCTOR = 1 << 5,
	COMMAND_HEAP = 1 << 6,
	COMMAND_REPORT = 1 << 7,
	COMMAND_DIFF = 1 << 8,
	COMMAND_VIEW = 1 << 9,
};

struct option_spec {
	const char *name; /* without the dashes */
	char letter; /* or 0 */
	/* What --help calls the value, or NULL for a flag. */
	const char *argument;
	const char *help; /* one line of up to 70 characters */
	unsigned commands; /* the commands that take it */
	/* Stores the value. On failure the message says what was expected: "expected a time such as 30s". */
	int (*parse)(const char *text, void *field, struct failure *failure);
	size_t offset; /* of the field, in the struct that the table fills */
};

struct option_table {
	const struct option_spec *specs;
	size_t count;
};

/* The option of this name that `command` takes, or NULL. */
const struct option_spec *option_find(const struct option_table *table, enum command_id command,
				      const char *name);

/* Parses `text` into its field of `values`. A flag takes "true" or "false". `text` must outlive `values`. */
int option_set(const struct option_spec *spec, void *values, const char *text, struct failure *failure);

/* Parsers, each with the type of its field. */
int option_parse_flag(const char *text, void *field, struct failure *failure); /* bool */
int option_parse_text(const char *text, void *field, struct failure *failure); /* const char *, not empty */
int option_parse_duration(const char *text, void *field, struct failure *failure); /* uint64_t, ns above 0 */

/* For other parsers: a decimal number in a range, and the index of one of `names`, which NULL ends. */
int option_read_number(const char *text, unsigned lowest, unsigned highest, unsigned *ret,
		       struct failure *failure);
int option_read_choice(const char *text, const char *const *names, struct failure *failure);
