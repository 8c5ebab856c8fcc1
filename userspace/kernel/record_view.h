/* Checks a record's counts against its size, and finds its parts. The views point into the record. */
#pragma once

#include "base/cleanup.h"
#include "records.h"

struct sample_view {
	const struct sample_record *sample;
	const __u64 *kernel;
	const struct python_frame *python;
	const struct native_frame *native; /* unless the sample has SAMPLE_FRAME_POINTERS, */
	const __u64 *addresses; /* and then these */
	const void *stack;
	size_t size; /* of the whole record */
};

struct code_view {
	const struct code_record *code;
	const void *parts[CODE_PARTS];
};

/* These return -EBADMSG for a record that is not whole. Bytes after it are ignored. */
int sample_view_parse(const void *record, size_t size, struct sample_view *ret);
int code_view_parse(const void *record, size_t size, struct code_view *ret);
