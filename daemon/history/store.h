/*
 * The rolling history: a directory with one pprof file for each interval and type, named after its time,
 * under a cap on size and age. Files with other names are never touched. docs/formats.md describes it.
 */
#pragma once

#include <dirent.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/failure.h"
#include "profile/profile.h"

/* Its times are whole milliseconds. */
struct stored_profile {
	uint64_t start;
	uint64_t duration;
	const struct profile_type *type; /* NULL for the daemon's first type, which only the contents tell */
	uint64_t bytes; /* on the disk: whole blocks */
};

/* Start from zero. */
struct store {
	char *path;
	DIR *directory;
	ARRAY(struct stored_profile) profiles; /* oldest first */
	uint64_t bytes;
};

/* Lists STATE_DIRECTORY/profiles. Its one writer also makes it, and clears away what a kill left. */
int store_open(struct store *store, const char *state_directory, bool writer, struct failure *failure);
void store_close(struct store *store);

int store_read(const struct store *store, const struct stored_profile *stored, struct profile **ret);

/*
 * Makes room first, so `max_bytes` holds at all times. Fails with -EFBIG if the profile alone exceeds it.
 * `first` says that it is of the daemon's first type.
 */
int store_write(struct store *store, const struct profile_info *info, bool first, const struct buffer *pprof,
		uint64_t max_bytes);
/* Deletes the oldest profiles until both caps hold. */
void store_trim(struct store *store, uint64_t max_bytes, uint64_t max_age);
/* Deletes the oldest profile. There must be one. */
void store_delete_oldest(struct store *store);
/* The bytes that are free on its disk, or UINT64_MAX if that does not tell. */
uint64_t store_free_space(const struct store *store);

bool store_parse_name(const char *name, struct stored_profile *ret);
