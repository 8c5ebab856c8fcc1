/* Debug files from the servers that $DEBUGINFOD_URLS names. The client library is loaded only for this. */
#pragma once

/* Returns a descriptor of the file in the client's cache. Blocks for at most half a minute. */
int debuginfod_fetch(const char *build_id);
