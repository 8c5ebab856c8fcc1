#include "native/kernel_symbols.h"

#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "native/demangle.h"
#include "native/kallsyms.h"

#define LINES_PER_STEP 4096
#define MODULE_CHECK_INTERVAL (5 * NS_PER_SECOND)

struct kernel_symbols {
	struct kallsyms table;
	FILE *stream; /* while loading */
	int status;   /* what kernel_symbols_load_some() returns */
	uint64_t modules, modules_checked;
};

int kernel_symbols_new(struct kernel_symbols **ret)
{
	struct kernel_symbols *symbols = calloc(1, sizeof(*symbols));

	if (!symbols)
		return -ENOMEM;

	symbols->status = 1;
	*ret = symbols;
	return 0;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;

	fclosep(&symbols->stream);
	kallsyms_clear(&symbols->table);
	free(symbols);
}

/* Of the names and addresses. The other columns change with use. */
static uint64_t hash_modules(void)
{
	_cleanup_(fclosep) FILE *stream = fopen("/proc/modules", "re");
	uint64_t hash = 0;
	char line[1024];

	while (stream && fgets(line, sizeof(line), stream)) {
		const char *address = strstr(line, " 0x") ?: "";

		hash += hash_bytes(line, strcspn(line, " ")) * (hash_bytes(address, strlen(address)) | 1);
	}
	return hash;
}

static int read_some(struct kernel_symbols *symbols)
{
	char line[KALLSYMS_NAME_SIZE + 128];

	if (!symbols->stream) {
		symbols->modules = hash_modules();
		symbols->modules_checked = clock_now(CLOCK_MONOTONIC);
		symbols->stream = fopen("/proc/kallsyms", "re");
		if (!symbols->stream)
			return -EPERM;
	}

	for (size_t i = 0; i < LINES_PER_STEP; i++) {
		if (!fgets_unlocked(line, sizeof(line), symbols->stream))
			return kallsyms_finish(&symbols->table) ?: symbols->table.has_addresses ? 0 : -EPERM;

		line[strcspn(line, "\n")] = '\0';
		if (kallsyms_add_line(&symbols->table, line) < 0)
			return -ENOMEM;
	}
	return symbols->table.has_addresses ? 1 : -EPERM;
}

int kernel_symbols_load_some(struct kernel_symbols *symbols)
{
	if (symbols->status <= 0)
		return symbols->status;

	symbols->status = read_some(symbols);
	if (symbols->status <= 0 && symbols->stream)
		fclose(TAKE_PTR(symbols->stream));
	if (symbols->status < 0)
		kallsyms_clear(&symbols->table);
	return symbols->status;
}

static void forget_if_modules_changed(struct kernel_symbols *symbols)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC);

	if (symbols->status != 0 || now - symbols->modules_checked < MODULE_CHECK_INTERVAL)
		return;

	symbols->modules_checked = now;
	if (hash_modules() != symbols->modules) {
		kallsyms_clear(&symbols->table);
		symbols->status = 1;
	}
}

int kernel_symbols_resolve(struct kernel_symbols *symbols, const uint64_t *addresses, size_t count,
			   symbol_callback callback, void *context)
{
	_cleanup_(buffer_clear) struct buffer name = {};
	int r = 0;

	if (!count)
		return 0;

	forget_if_modules_changed(symbols);
	while (kernel_symbols_load_some(symbols) > 0)
		continue;

	for (size_t i = 0; i < count && r >= 0; i++) {
		struct symbol symbol = { .start = addresses[i] };
		char found[KALLSYMS_NAME_SIZE];

		if (kallsyms_find(&symbols->table, addresses[i], &symbol.start, found)) {
			buffer_truncate(&name, 0);
			demangle(found, NULL, &name);
			symbol.name = buffer_text(&name);
		}
		r = buffer_status(&name) ?: callback(context, i, &symbol, 1);
	}
	return MIN(r, 0);
}
