#include "symbols/demangle.h"

#include <string.h>

#include "base/clock.h"
#include "symbols/cython.h"
#include "symbols/mangled.h"

#define MAX_BATCH_TIME (300 * NS_PER_MS)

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

void demangle(const char *symbol, struct demangler *batch, struct buffer *out)
{
	char stem[MAX_SYMBOL_SIZE], readable[MAX_SYMBOL_SIZE];
	struct demangler alone = {};
	const char *name = stem;

	batch = batch ?: &alone;
	snprintf(stem, sizeof(stem), "%s", symbol);
	cut_suffixes(stem);
	if (batch->spent < MAX_BATCH_TIME && mangled_read(stem, readable, &batch->spent))
		name = readable;
	if (!cython_demangle(name, batch->path, out))
		buffer_puts(out, name);
}
