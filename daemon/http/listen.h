/* Listening sockets, by the address that the user gave. */
#pragma once

#include "base/failure.h"

/* Returns a non-blocking socket for "HOST:PORT", "[IPV6]:PORT" or ":PORT", and logs where it listens. */
int listen_on(const char *address, struct failure *failure);
