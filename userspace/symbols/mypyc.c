/*
 * CPyDef_shapes___Grid___total is a prefix and a dotted name, in which "___" stands for a dot and "___3_" for
 * three underscores. The name starts with as much of the module's as tells it from the others in its library,
 * which is nothing if it is alone there.
 *
 * A longer run of underscores is ambiguous. Names begin with them far more often than they end with them, so the
 * dot comes first, except after a name like __main__.
 */
#include "symbols/mypyc.h"

#include <string.h>

#include "base/text.h"

#define FUNCTION "CPyDef_"
#define WRAPPER "CPyPy_" /* parses the arguments, and calls the function */
#define SLOT "CPyDunder_" /* likewise, for a special method: CPyDunder___hash__Grid */

#define DOT "___"
#define UNDERSCORES "___3_"
#define MODULE_BODY "__top_level__"

bool mypyc_is_symbol(const char *symbol)
{
	return text_starts_with(symbol, FUNCTION) || text_starts_with(symbol, WRAPPER) ||
	       text_starts_with(symbol, SLOT);
}

/* The length of a special name such as "__len__" at the start of `text`, or 0. */
static size_t special_name_size(const char *text)
{
	size_t letters = text_starts_with(text, "__") ? strspn(text + 2, "abcdefghijklmnopqrstuvwxyz") : 0;

	return letters && text_starts_with(text + 2 + letters, "__") ? letters + 4 : 0;
}

/* Returns what follows the component: a dot, or the end. */
static const char *append_component(const char *text, struct buffer *out)
{
	size_t special = special_name_size(text);

	if (strcmp(text, MODULE_BODY) == 0) {
		buffer_puts(out, "<module>");
		return text + strlen(text);
	}
	if (special && text_starts_with(text + special, DOT)) {
		buffer_append(out, text, special);
		text += special;
	}

	while (*text) {
		if (text_starts_with(text, UNDERSCORES)) {
			buffer_puts(out, "___");
			text += strlen(UNDERSCORES);
		} else if (text_starts_with(text, DOT)) {
			break;
		} else {
			buffer_append(out, text++, 1);
		}
	}
	return text;
}

static void append_dotted(const char *text, struct buffer *out)
{
	while (*(text = append_component(text, out))) {
		buffer_puts(out, ".");
		text += strlen(DOT);
	}
}

bool mypyc_demangle(const char *symbol, struct buffer *out)
{
	const char *name = mypyc_is_symbol(symbol) ? strchr(symbol, '_') + 1 : "";
	size_t method = text_starts_with(symbol, SLOT) ? special_name_size(name) : 0;

	if (!name[method] || (!method && text_starts_with(symbol, SLOT)))
		return false;

	append_dotted(name + method, out);
	if (method) {
		buffer_puts(out, ".");
		buffer_append(out, name, method);
	}
	return true;
}
