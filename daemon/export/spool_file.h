/* The name and the bytes of one file in the spool. docs/backends.md describes both. */
#pragma once

#include "base/buffer.h"
#include "daemon/export/backend.h"

#define SPOOL_HEADER_SIZE 32
#define SPOOL_MAX_BODY_SIZE ((size_t)16 << 20)

struct upload_id {
	enum backend_kind backend;
	uint64_t time; /* the end of the interval, CLOCK_REALTIME */
	uint64_t sequence; /* tells apart the uploads of one interval */
};

struct spool_name {
	char text[64];
};

struct spool_name spool_name(const struct upload_id *id);
/* False for anything that spool_name() does not produce. */
bool spool_name_parse(const char *name, struct upload_id *ret);

/* Appends the header and the body. */
void spool_file_encode(const struct upload_id *id, const struct buffer *body, struct buffer *out);
/* Whether these are the whole, unchanged contents of a file of this version, written for `id`. */
bool spool_file_is_valid(const struct upload_id *id, const void *data, size_t size);
