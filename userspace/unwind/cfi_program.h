/* Runs DWARF's call frame instructions. */
#pragma once

#include "unwind/cfi_table.h"
#include "unwind/code_page.h"

/* Paints from a table of `file`, the page's own or its debug file. Fails only for lack of memory. */
int cfi_paint(struct code_page *page, struct object_file *file, enum cfi_kind kind);
