/*
 * Shared libraries that are loaded on first use. Linking libcurl and its TLS libraries would cost every
 * recording more time and memory at start than the rest of the program does.
 */
#pragma once

#include "base/failure.h"

struct library_symbol {
	const char *name;
	void *destination; /* a function pointer's address */
};

/* The library stays loaded. `package` is the Debian package to suggest. */
int library_load(const char *soname, const char *package, const struct library_symbol *symbols, size_t count,
		 struct failure *failure);

/*
 * Unmaps the pages that this process has read from its program and libraries. Most served only to start it, and the
 * page cache gives the others back when they are next needed.
 */
void library_release_pages(void);
