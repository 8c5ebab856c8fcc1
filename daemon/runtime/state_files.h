/* What the history and the spool, both capped directories of small files, have in common. */
#pragma once

#include <string.h>

#include "base/file.h"
#include "base/text.h"

/* A small file takes a whole block, and the caps are on what the disk gives up. */
static inline uint64_t state_file_footprint(uint64_t size)
{
	return roundup(size, 4096);
}

/* Removes the entry if it is a draft that a kill left behind. Only the directory's one writer may call it. */
static inline void state_file_remove_draft(int directory_fd, const char *name)
{
	if (text_starts_with(name, FILE_DRAFT_PREFIX))
		unlinkat(directory_fd, name, 0);
}
