/* The title that a process has written over its arguments, which `ps` shows in their place. */
#pragma once

#include <stddef.h>

#define PROCESS_TITLE_SIZE 64

/* The title in the text of /proc/PID/cmdline, without any options; or "". `name` is the kernel's for the process. */
void process_title_parse(const char *name, const char *arguments, size_t size, char ret[PROCESS_TITLE_SIZE]);
