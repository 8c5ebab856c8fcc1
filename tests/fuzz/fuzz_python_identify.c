/* An ELF file that may claim to be an interpreter. The seeds export what one does, and hold nothing else. */
#include "elf_input.h"
#include "python/interpreter.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void identify(struct object_file *file)
{
	static struct layout_set *layouts;
	struct interpreter interpreter;
	struct failure failure;

	if (!layouts && layout_set_new("tests/fuzz", &layouts, &failure) < 0)
		abort();
	if (!interpreter_identify(layouts, file, &interpreter))
		return;

	assert(interpreter.version[0] && interpreter.supported == !interpreter.problem[0]);
	assert(!interpreter.supported || (interpreter.globals.code_type && interpreter.origin[0] &&
					  interpreter.layout.pointer_size == object_file_pointer_size(file)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	return with_object_file(data, size, identify);
}
