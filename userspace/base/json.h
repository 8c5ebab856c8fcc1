/*
 * Writes JSON through cJSON, with any bytes as text and with exact integers. Running out of memory is
 * remembered in the tree, so a writer adds freely and asks buffer_status() once, after json_print().
 */
#pragma once

#include <cjson/cJSON.h>

#include "base/buffer.h"

DEFINE_CLEANUP(cJSON *, cJSON_Delete)

/* A string, in which each byte that is not part of a character has become "\xNN". */
cJSON *json_text(const char *text);
/* cJSON's own numbers are doubles, which round beyond 2^53. */
cJSON *json_integer(int64_t value);

/*
 * Gives `item` to an object, or to an array if `key` is NULL, and returns it. `parent`, `item` and the result
 * are NULL where memory ran out.
 */
cJSON *json_add(cJSON *parent, const char *key, cJSON *item);

enum json_style {
	JSON_COMPACT,
	JSON_INDENTED
};

/* Appends JSON that is also safe on a terminal and inside an HTML <script> element. */
void json_print(struct buffer *out, const cJSON *root, enum json_style style);
