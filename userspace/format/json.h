/* What the formats that stream JSON share. */
#pragma once

#include "base/text.h"

/* Writes `before` as it is, and then `text` as a JSON string. */
static inline int json_write_text(FILE *out, const char *before, const char *text)
{
	_cleanup_(buffer_clear) struct buffer quoted = {};

	text_append_json(&quoted, text);
	if (buffer_status(&quoted) < 0)
		return -ENOMEM;
	return fprintf(out, "%s%s", before, quoted.data) < 0 ? -errno : 0;
}
