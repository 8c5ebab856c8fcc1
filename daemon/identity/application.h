/*
 * Names the application that a Python command line runs. Arguments hold secrets, so the name is only ever a
 * script, a module or a server's application, and anything unclear gives no name.
 */
#pragma once

#include "base/cleanup.h"

#define APPLICATION_NAME_SIZE 128

enum application_result {
	APPLICATION_NAMED,
	APPLICATION_UNKNOWN,
	APPLICATION_WORKER, /* started by multiprocessing or the like: its parent's name is the useful one */
};

/* `line` is /proc/PID/cmdline: `size` bytes, followed by a NUL. */
enum application_result application_name(const char *line, size_t size, char ret[APPLICATION_NAME_SIZE]);
