#include "base/json.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

cJSON *json_text(const char *text)
{
	_cleanup_(buffer_clear) struct buffer valid = {};

	text_append_utf8(&valid, text, strlen(text));
	return buffer_status(&valid) < 0 ? NULL : cJSON_CreateString(buffer_text(&valid));
}

cJSON *json_integer(int64_t value)
{
	char digits[sizeof("-9223372036854775808")];

	snprintf(digits, sizeof(digits), "%" PRId64, value);
	return cJSON_CreateRaw(digits);
}

cJSON *json_add(cJSON *parent, const char *key, cJSON *item)
{
	if (key ? cJSON_AddItemToObject(parent, key, item) : cJSON_AddItemToArray(parent, item))
		return item;

	/* cJSON refuses to print a tree that has an invalid node. */
	if (parent)
		parent->type = cJSON_Invalid;
	cJSON_Delete(item);
	return NULL;
}

/* cJSON lays text out with tabs. Those within strings are escaped, so each one that is left is layout. */
static void append_with_spaces(struct buffer *out, char *text)
{
	for (const char *piece; (piece = strsep(&text, "\t"));) {
		text_append_safe_json(out, piece);
		if (text)
			buffer_puts(out, text_ends_with(piece, ":") ? " " : "  ");
	}
}

void json_print(struct buffer *out, const cJSON *root, enum json_style style)
{
	_cleanup_free_ char *text = style == JSON_INDENTED ? cJSON_Print(root) : cJSON_PrintUnformatted(root);

	if (text)
		append_with_spaces(out, text);
	else
		out->failed = true;
}
