/* Rules from .ARM.exidx, the index of 32-bit ARM's exception handling ABI. */
#pragma once

#include "unwind/code_page.h"

int arm_exidx_paint(struct code_page *page);
