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

/* Whether deleting other files may mend a write that failed with this negative errno. */
static inline bool state_file_lacks_room(int error)
{
	return error == -ENOSPC || error == -EDQUOT;
}

/*
 * A write that finds the disk full deletes older files of at most this many times its own size. A snapshot or
 * another writer may take whatever is freed, and must not cost everything at once.
 */
#define STATE_FILE_MAX_EVICTION 3
