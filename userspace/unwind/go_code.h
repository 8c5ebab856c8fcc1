/* Rules for the code that Go's compiler made, on x86_64. */
#pragma once

#include "unwind/code_page.h"

/* Replaces what has been painted over Go's functions. Fails only for lack of memory. */
int go_code_paint(struct code_page *page);
