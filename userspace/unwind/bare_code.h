/* Finds the functions in code that no unwind data covers, for code_flow to follow. */
#pragma once

#include "unwind/code_page.h"

/* Paints only where the page still has the machine's guess. Fails only for lack of memory. */
int bare_code_paint(struct code_page *page);
