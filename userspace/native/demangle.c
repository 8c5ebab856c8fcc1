#include "native/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#include "native/cython.h"

#define MAX_BACK_REFERENCES 32

struct output {
	jmp_buf full;
	size_t size;
	char text[MAX_SYMBOL_SIZE];
};

/* Back-references let a short symbol stand for an exponentially long name, and a callback cannot say no. */
static void collect(const char *text, size_t size, void *context)
{
	struct output *output = context;
	size_t taken = MIN(size, sizeof(output->text) - 1 - output->size);

	if (taken)
		memcpy(output->text + output->size, text, taken);
	output->size += taken;
	output->text[output->size] = '\0';
	if (taken < size)
		longjmp(output->full, 1);
}

static bool run(typeof(rust_demangle_callback) *demangler, const char *symbol, struct output *output)
{
	output->size = 0;
	if (setjmp(output->full))
		return true;
	return demangler(symbol, DMGL_NO_OPTS, collect, output) && output->size;
}

/*
 * To expand a parameter pack, libiberty searches through back-references without printing, which can take
 * exponential time too. Most of them are in the parameters, which come last and are not wanted.
 */
static void cut_back_references(char *symbol)
{
	size_t count = 0;

	if (!strstr(symbol, "Dp") && !strstr(symbol, "sp") && !strstr(symbol, "sZ") && !strstr(symbol, "sP"))
		return;

	for (char *at = symbol; (at = strchr(at, 'S')); at++) {
		if (at[1 + strspn(at + 1, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")] == '_' &&
		    ++count > MAX_BACK_REFERENCES) {
			*at = '\0';
			return;
		}
	}
}

/* Compilers name the parts and copies of a function NAME.cold, NAME.isra.0 and so on. */
static void cut_suffixes(char *symbol)
{
	static const char *const suffixes[] = { "cold",	    "constprop", "isra",	"llvm",	 "localalias",
						"lto_priv", "part",	 "specialized", "__uniq" };

	/* A name from a perf map is any text, and may hold a path. */
	for (char *dot = strpbrk(symbol, " /:") ? NULL : symbol;
	     dot && *dot && (dot = strchr(dot + 1, '.'));) {
		size_t length = strcspn(dot + 1, ".");

		for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
			if (strlen(suffixes[i]) == length && memcmp(dot + 1, suffixes[i], length) == 0)
				*dot = '\0';
	}
}

static bool demangle_compiled(const char *symbol, struct output *output)
{
	char copy[MAX_SYMBOL_SIZE];

	if (strncmp(symbol, "_Z", 2) != 0 && strncmp(symbol, "_R", 2) != 0)
		return false;

	/* Rust's older scheme is a special case of C++'s. */
	if (run(rust_demangle_callback, symbol, output))
		return true;

	snprintf(copy, sizeof(copy), "%s", symbol);
	cut_back_references(copy);
	return run(cplus_demangle_v3_callback, copy, output);
}

void demangle(const char *symbol, const char *path, struct buffer *out)
{
	char stem[MAX_SYMBOL_SIZE];
	struct output output;
	const char *name;

	snprintf(stem, sizeof(stem), "%s", symbol);
	cut_suffixes(stem);
	name = demangle_compiled(stem, &output) ? output.text : stem;
	if (!cython_demangle(name, path, out))
		buffer_puts(out, name);
}
