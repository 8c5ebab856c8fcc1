/* What is known of the terminal behind a descriptor. */
#pragma once

#include "base/cleanup.h"

/* Whether it is a terminal, and one that understands escape sequences. */
bool terminal_takes_escapes(int fd);

/* Its width, or SIZE_MAX if it is no terminal or is narrower than `least`. */
size_t terminal_columns(int fd, size_t least);
