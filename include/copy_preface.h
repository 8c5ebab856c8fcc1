/* The start of a sample's stack copy. It counts in `stack_lead`, as if it lay below the red zone. */
#pragma once

#include <linux/types.h>

#include "budgets.h"

struct copy_preface {
	__u64 registers[COPIED_REGISTERS];
	/* Where the callers go on to another stack, the last `other_size` bytes of the copy are from there. */
	__u64 other_start, other_size;
};
