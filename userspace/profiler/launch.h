/*
 * How a candidate was started, even if it has since set a title, which takes the place of its command line
 * and environment in /proc. Only for the time of the call to `admit`.
 */
#pragma once

#include "base/buffer.h"
#include "process/selection.h"

/* Appends the arguments, each with a NUL, up to about `limit` bytes; failing that, the title. */
int launch_command_line(const struct candidate *candidate, size_t limit, struct buffer *out);
/* Appends the start of an environment variable's value, or nothing. */
void launch_variable(const struct candidate *candidate, const char *name, size_t limit, struct buffer *out);
