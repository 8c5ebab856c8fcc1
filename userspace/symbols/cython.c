/*
 * __pyx_pw_5numpy_6random_6mtrand_11RandomState_13seed is a kind (pw), scopes that are each a length, a name
 * and an underscore, a counter (13) and the function's name. The scheme is ambiguous: "4spin_loop" is the
 * method `loop` of `spin` or the function `spin_loop` with counter 4. The kind settles that where it can, and
 * Python's naming conventions where it cannot.
 */
#include "symbols/cython.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

#define PREFIX "__pyx_"
#define MAX_SCOPES 16

enum counter {
	COUNTER_NEVER,
	COUNTER_ALWAYS,
	COUNTER_UNLESS_FIRST,
};

static const struct kind {
	const char *prefix;
	enum counter counter;
} kinds[] = {
	{ PREFIX "f_", COUNTER_NEVER }, /* cdef */
	{ PREFIX "pf_", COUNTER_UNLESS_FIRST }, /* def */
	{ PREFIX "pw_", COUNTER_ALWAYS }, /* its wrapper, which parses the arguments */
	{ PREFIX "gb_", COUNTER_ALWAYS }, /* a generator's body */
	{ PREFIX "getprop_", COUNTER_NEVER }, /* a property's getter */
	{ PREFIX "setprop_", COUNTER_NEVER }, /* its setter */
};

struct piece {
	const char *text;
	size_t size;
};

bool cython_is_symbol(const char *symbol)
{
	return strstr(symbol, PREFIX);
}

/* The compiler may have added a suffix such as ".isra.0". */
static size_t name_size(const char *text)
{
	return strcspn(text, ".");
}

static bool is_module(struct piece scope, const char *path)
{
	const char *name = path ? text_base_name(path) : "";

	return scope.size == name_size(name) && memcmp(scope.text, name, scope.size) == 0;
}

static bool looks_like_class(struct piece scope)
{
	return isupper((unsigned char)scope.text[strspn(scope.text, "_")]);
}

static bool read_scope(const char *text, struct piece *ret)
{
	char *name;

	if (!isdigit((unsigned char)*text))
		return false;

	ret->size = strtoul(text, &name, 10);
	ret->text = name;
	return ret->size && ret->size < name_size(name) && name[ret->size] == '_' &&
	       name_size(name + ret->size + 1);
}

static bool is_scope(struct piece scope, enum counter counter, bool first, const char *path)
{
	const char *rest = scope.text + scope.size + 1;

	if (first || counter == COUNTER_NEVER || isdigit((unsigned char)*rest))
		return true;
	return counter == COUNTER_UNLESS_FIRST && (is_module(scope, path) || looks_like_class(scope) ||
						   (text_starts_with(rest, "__") && rest[2]));
}

/* How many of the scopes are the module and its packages. */
static size_t module_depth(const struct piece *scopes, size_t count, const char *path)
{
	size_t depth = 1;

	for (size_t i = count; i > 0; i--)
		if (is_module(scopes[i - 1], path))
			return i;
	while (depth < count && !looks_like_class(scopes[depth]))
		depth++;
	return depth;
}

static bool append_qualified_name(const char *text, enum counter counter, const char *path,
				  struct buffer *out)
{
	struct piece scopes[MAX_SCOPES];
	size_t count = 0;

	while (count < MAX_SCOPES && read_scope(text, &scopes[count]) &&
	       is_scope(scopes[count], counter, !count, path)) {
		text = scopes[count].text + scopes[count].size + 1;
		count++;
	}

	text += strspn(text, "0123456789");
	if (!count || !name_size(text))
		return false;

	for (size_t i = module_depth(scopes, count, path); i < count; i++) {
		buffer_append(out, scopes[i].text, scopes[i].size);
		buffer_puts(out, ".");
	}
	buffer_append(out, text, name_size(text));
	return true;
}

bool cython_demangle(const char *symbol, const char *path, struct buffer *out)
{
	if (text_starts_with(symbol, PREFIX "pymod_exec_")) {
		buffer_puts(out, "<module>");
		return true;
	}

	/* One specialisation of a function with fused types: __pyx_fuse_0_1__pyx_f_... */
	if (text_starts_with(symbol, PREFIX "fuse_") && strstr(symbol + 1, PREFIX))
		symbol = strstr(symbol + 1, PREFIX);

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (text_starts_with(symbol, kinds[i].prefix))
			return append_qualified_name(symbol + strlen(kinds[i].prefix), kinds[i].counter, path,
						     out);
	return false;
}
