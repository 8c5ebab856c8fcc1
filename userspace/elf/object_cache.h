/* The inside of object files and of their cache, for the modules in this folder. */
#pragma once

#include "base/map.h"
#include "elf/debug_file.h"
#include "elf/elf_image.h"
#include "elf/object_file.h"

/* What is kept between rounds. Indexes have their own room, so that they push out nothing else. */
#define MEMO_BUDGET ((size_t)3 << 20)
#define INDEX_BUDGET ((size_t)4 << 20)

enum memo_slot {
	MEMO_FRAME_INDEX,
	MEMO_DEBUG_FILE,
	MEMO_SYMBOLS,
	MEMO_SOURCE_LINES,
	/* The rest are indexes. */
	MEMO_LINE_INDEX,
	MEMO_SYMBOL_EXTENTS,
	MEMO_SLOTS,
};

/*
 * Something learnt about a file that can be learnt again. A module's own struct starts with this. Memos stay
 * in place until object_cache_trim().
 */
struct memo {
	const struct memo_type *type;
	size_t bytes; /* what it holds beyond its own struct */
};

struct memo_type {
	enum memo_slot slot;
	size_t size;
	void (*clear)(struct memo *memo);
	/* Optional: forgets what may have changed by the next profile. */
	void (*rest)(struct memo *memo);
};

struct object_file {
	struct object_cache *cache;
	struct elf_image image;
	uint64_t id; /* nonzero, and the same for the same contents of the same file */
	uint64_t changed; /* its change time when the memos were begun */
	size_t references;
	uint64_t last_use;
	struct memo *memos[MEMO_SLOTS];
};

struct object_cache {
	struct map files; /* by id */
	/* Returns a descriptor for reading. It is debug_candidate_open() unless the owner says otherwise. */
	int (*open_candidate)(const struct debug_search *search, enum debug_place place, const char *name);
	uint64_t clock;
	uint64_t dwarf_readings, symbol_passes; /* so far */

	/* Spent since the last trim, in time and bytes. Any user can map any number of costly files. */
	uint64_t dwarf_time, unpacked, checksummed;
};

/* Takes `fd`, also when it fails, and returns a reference. */
int object_cache_adopt(struct object_cache *cache, int fd, struct object_file **ret);
/* Closes the files that nothing refers to. Their memos stay, for when the same contents are adopted again. */
void object_cache_close_files(struct object_cache *cache);

/* The file's memo of this type, zeroed at first. NULL when out of memory. */
void *object_file_memo(struct object_file *file, const struct memo_type *type);
