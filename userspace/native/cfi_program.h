/* Runs DWARF's call frame instructions. */
#pragma once

#include "native/cfi_table.h"
#include "native/code_page.h"

/*
 * Paints what a table of the page's file, or of its debug file, says about the page. Fails only for lack of
 * memory.
 */
int cfi_paint(struct code_page *page, struct object_file *file, enum cfi_kind kind);
