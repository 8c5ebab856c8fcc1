/*
 * The rule for an instruction of generated code, which has no unwind data and no known start. Its instructions
 * are followed forwards to a return: wherever that takes its address from is where the caller's is now.
 */
#pragma once

#include "base/memory_reader.h"
#include "unwind/machine.h"

#define MAX_ALIKE 1024

struct return_path {
	struct unwind_rule rule; /* UNWIND_STOP if no return can be reached and understood */
	uint64_t end; /* of that return instruction */
	uint64_t lowest,
		highest; /* the start of the first instruction that was read, and the end of the last */
	size_t cost; /* in instructions */
	/* The first instruction, and those straight after it that have the same rule. */
	uint64_t alike[MAX_ALIKE];
	size_t alike_count;
};

/* `after_call` says that `address` is a return address. The machine needs `execute`. Fails only for memory. */
int return_path_follow(const struct machine *machine, struct memory_reader *memory, uint64_t address,
		       bool after_call, struct return_path *out);
