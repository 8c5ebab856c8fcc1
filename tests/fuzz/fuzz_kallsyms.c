/* The text of /proc/kallsyms. Each address in it is looked up, and so is the byte before. */
#include <assert.h>
#include <string.h>

#include "symbols/kallsyms.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_free_ char *text = strndup((const char *)data, size);
	_cleanup_(kallsyms_clear) struct kallsyms table = {};
	_cleanup_(array_clear) ARRAY(uint64_t) addresses = {};

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		uint64_t address = strtoull(line, NULL, 16);

		if (kallsyms_add_line(&table, line) < 0 || array_push(&addresses, address) < 0 ||
		    array_push(&addresses, address - 1) < 0)
			abort();
	}
	if (kallsyms_finish(&table) < 0)
		abort();

	ARRAY_FOREACH(address, &addresses) {
		const char *name = kallsyms_find(&table, *address);

		assert(!name || (name[0] && memmem(data, size, name, strlen(name))));
	}
	return 0;
}
