/* Debug files from the servers that $DEBUGINFOD_URLS names. The client library is loaded only for this. */
#pragma once

#include "base/failure.h"

/* Whether there are servers to ask, and a library to ask them with. */
int debuginfod_check(struct failure *failure);

/*
 * Returns an O_PATH descriptor of the file in the client's cache. The servers are asked once for each id. That
 * blocks, so a round of downloads lasts half a minute at most, and until the next one it fails with -EBUSY.
 */
int debuginfod_fetch(const char *build_id);
