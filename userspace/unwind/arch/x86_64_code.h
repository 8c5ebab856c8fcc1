/* As much of x86_64's instructions as unwinding needs: their lengths, and what they do to the stack. */
#pragma once

#include "elf/byte_reader.h"
#include "unwind/flow_step.h"

struct flow_step x86_64_execute(struct reader *code, struct flow_effects *effects);
