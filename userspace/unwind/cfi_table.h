/*
 * Finds the call frame information for a range of code, in .eh_frame or .debug_frame. libdw would read the
 * section whole and keep every entry that it has parsed; this reads a few blocks and keeps nothing. Only a
 * section without a search table (.eh_frame_hdr) is scanned, once, to make one.
 */
#pragma once

#include "elf/object_cache.h"

enum cfi_kind {
	CFI_EH_FRAME,
	CFI_DEBUG_FRAME,
	CFI_KINDS,
};

/* What the entries of many functions share. */
struct cie {
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_column;
	uint8_t address_encoding;
	bool has_augmentation_data;
	struct extent program;
};

/* One function's entry. A damaged one has only its `start`, and covers nothing. */
struct fde {
	bool damaged;
	uint64_t start, end;
	struct cie cie;
	struct extent program;
};

struct cfi_table {
	const struct elf_image *image;
	enum cfi_kind kind;
	uint64_t count; /* of entries, which are in the order of their code */
	uint64_t address; /* of the section */
	struct reader entries, cies;
	uint64_t cie_position; /* of `cie`, the last one read */
	struct cie cie;

	/* The search table is either the file's or one that was made for it. */
	struct reader header;
	uint64_t header_address;
	const struct cfi_index_entry *index;
};

/* A missing or damaged section gives an empty table. Fails only for lack of memory. */
int cfi_table_open(struct cfi_table *table, struct object_file *file, enum cfi_kind kind);
/* The number of the last entry that starts at or before `address`, or else 0. */
uint64_t cfi_table_search(struct cfi_table *table, uint64_t address);
uint64_t cfi_table_start(struct cfi_table *table, uint64_t number);
void cfi_table_get(struct cfi_table *table, uint64_t number, struct fde *ret);

/* The entry that covers `address`, in either table. */
bool cfi_find_function(struct object_file *file, uint64_t address, struct fde *ret);
