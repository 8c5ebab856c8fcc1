/*
 * Rules for a function that has no unwind data, such as one of OpenBLAS's assembly kernels. Every path
 * is followed from the function's entry, watching what its instructions do to the stack pointer and to the
 * registers that a rule can name. The result counts only if the paths agree, and each return leaves the stack
 * as it was found.
 */
#pragma once

#include "unwind/code_page.h"

/*
 * Paints where the page still has the machine's guess. A `size` of 0 leaves it to the paths how far the
 * function goes. An `unconfirmed` one, which may be no function at all, must be seen to return. Fails only for
 * lack of memory.
 */
int code_flow_paint(struct code_page *page, uint64_t start, uint64_t size, bool unconfirmed);
bool code_flow_has_budget(const struct code_page *page);
