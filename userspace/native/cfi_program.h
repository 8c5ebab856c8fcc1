/* Runs DWARF's call frame instructions. */
#pragma once

#include "native/cfi_table.h"
#include "native/code_page.h"

/* Paints what one of the file's two tables says about the page. Fails only for lack of memory. */
int cfi_paint(struct code_page *page, enum cfi_kind kind);
