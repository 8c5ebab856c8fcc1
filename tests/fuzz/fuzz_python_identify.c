/* An ELF file that may claim to be an interpreter. The seeds export what one does, and hold nothing else. */
#include <assert.h>
#include <string.h>
#include <sys/mman.h>

#include "native/object_cache.h"
#include "python/interpreter.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct layout_set *layouts;
	_cleanup_(object_cache_freep) struct object_cache *cache = NULL;
	_cleanup_(object_file_unrefp) struct object_file *file = NULL;
	int fd = memfd_create("input", 0);
	struct interpreter interpreter;
	struct failure failure;

	if ((!layouts && layout_set_new("tests/fuzz", &layouts, &failure) < 0) ||
	    object_cache_new(&cache) < 0 || (size_t)write(fd, data, size) != size)
		abort();

	if (object_cache_adopt(cache, fd, &file) < 0 || !interpreter_identify(layouts, file, &interpreter))
		return 0;

	assert(interpreter.version[0] && interpreter.supported == !interpreter.problem[0]);
	assert(!interpreter.supported || (interpreter.globals.code_type && interpreter.origin &&
					  interpreter.layout.pointer_size == object_file_pointer_size(file)));
	return 0;
}
