/* A target's generated code, as each machine's instructions. It repeats through all of memory. */
#include <assert.h>

#include "unwind/return_path.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct code {
	struct memory_reader reader;
	const uint8_t *bytes;
	size_t size;
};

static bool read_code(struct memory_reader *reader, uint64_t address, void *out, size_t size)
{
	const struct code *code = (const struct code *)reader;

	for (size_t i = 0; i < size; i++)
		((uint8_t *)out)[i] = code->bytes[(address + i) % code->size];
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct machine *const machines[] = { &machine_x86_64, &machine_aarch64 };
	struct code code = { { read_code }, data, size };
	struct return_path path;

	for (size_t i = 0; size && i < ARRAY_SIZE(machines); i++) {
		int r = return_path_follow(machines[i], &code.reader, 0, size % 2, &path);

		assert(r == 0 && path.rule.base <= UNWIND_AUX && path.rule.base != UNWIND_ROOT);
		assert(path.alike_count >= 1 && path.alike_count <= MAX_ALIKE);
	}
	return 0;
}
