#include "daemon/runtime/terminal.h"

#include <string.h>
#include <sys/ioctl.h>

bool terminal_takes_escapes(int fd)
{
	const char *type = getenv("TERM");

	return !(type && strcmp(type, "dumb") == 0) && isatty(fd);
}

size_t terminal_columns(int fd, size_t least)
{
	struct winsize window;

	return ioctl(fd, TIOCGWINSZ, &window) == 0 && window.ws_col >= least ? window.ws_col : SIZE_MAX;
}
