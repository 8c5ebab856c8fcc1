#include "daemon/export/spool_file.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>
#include <zlib.h>

#define SPOOL_VERSION 1

/* Little-endian. */
struct header {
	char magic[8];
	uint32_t version;
	uint32_t backend;
	uint64_t time;
	uint32_t body_size;
	uint32_t body_crc32;
};
_Static_assert(sizeof(struct header) == SPOOL_HEADER_SIZE, "the header is stored as it is");

struct spool_name spool_name(const struct upload_id *id)
{
	struct spool_name name;

	snprintf(name.text, sizeof(name.text), "%020" PRIu64 "-%06" PRIu64 ".%s", id->time, id->sequence,
		 backend_name(id->backend));
	return name;
}

bool spool_name_parse(const char *name, struct upload_id *ret)
{
	struct upload_id id;
	char *end;

	id.time = strtoull(name, &end, 10);
	if (*end != '-')
		return false;
	id.sequence = strtoull(end + 1, NULL, 10);

	for (id.backend = 0; id.backend < BACKEND_KINDS; id.backend++) {
		if (strcmp(name, spool_name(&id).text) == 0) {
			*ret = id;
			return true;
		}
	}
	return false;
}

static struct header make_header(const struct upload_id *id, const void *body, size_t size)
{
	return (struct header){
		.magic = "pyperfd",
		.version = htole32(SPOOL_VERSION),
		.backend = htole32(id->backend),
		.time = htole64(id->time),
		.body_size = htole32(size),
		.body_crc32 = htole32(crc32(0, body, size)),
	};
}

void spool_file_encode(const struct upload_id *id, const struct buffer *body, struct buffer *out)
{
	struct header header = make_header(id, body->data, body->size);

	buffer_append(out, &header, sizeof(header));
	buffer_append(out, body->data, body->size);
}

bool spool_file_is_valid(const struct upload_id *id, const void *data, size_t size)
{
	struct header expected;

	if (size <= sizeof(expected) || size - sizeof(expected) > SPOOL_MAX_BODY_SIZE)
		return false;

	expected = make_header(id, (const char *)data + sizeof(expected), size - sizeof(expected));
	return memcmp(data, &expected, sizeof(expected)) == 0;
}
