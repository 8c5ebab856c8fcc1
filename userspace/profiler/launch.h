/*
 * How a candidate was started, even if it has since set a title, which takes the place of its command line
 * and environment in /proc. Only for the time of the call to `admit`.
 */
#pragma once

#include "base/buffer.h"
#include "process/selection.h"

/*
 * Appends the arguments, each with a NUL, up to about `limit` bytes; failing that, the title. `pid` is the
 * candidate's, or that of a relative, whose title is seen through only if it runs the same interpreter.
 */
int launch_command_line(const struct candidate *candidate, pid_t pid, size_t limit, struct buffer *out);
/* Appends the start of an environment variable's value, or nothing. */
void launch_variable(const struct candidate *candidate, const char *name, size_t limit, struct buffer *out);
