/* The memory that thread names are read from. The first byte picks the layout, and the rest lies at BASE. */
#include <assert.h>
#include <string.h>

#include "base/text.h"
#include "python/layout.h"
#include "python/thread_name.h"

#define BASE 0x10000000
#define SIZE 0x10000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static uint8_t memory[SIZE];

static bool read_input(_unused_ struct memory_reader *reader, uint64_t address, void *out, size_t size)
{
	if (address - BASE > SIZE || size > SIZE - (address - BASE))
		return false;
	memcpy(out, memory + (address - BASE), size);
	return true;
}

static void check_name(_unused_ void *context, _unused_ uint64_t ident, const char *name)
{
	assert(*name && text_is_utf8(name, strlen(name)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct layout_set *set;
	struct interpreter interpreter = { .supported = true, .globals.interpreters = BASE };
	const struct layout *layout;
	struct failure failure;

	if (!set && layout_set_new("tests/fuzz", &set, &failure) < 0)
		abort();
	if (size < 1 || size > SIZE)
		return 0;

	layout = &set->layouts.items[data[0] % set->layouts.count];
	interpreter.free_threaded = layout->build.free_threaded;
	interpreter.layout = layout->offsets.walker;
	interpreter.objects = layout->offsets.objects;

	memset(memory, 0, SIZE);
	memcpy(memory, data + 1, size - 1);
	python_thread_names(&(struct memory_reader){ read_input }, &interpreter, 0, check_name, NULL);
	return 0;
}
