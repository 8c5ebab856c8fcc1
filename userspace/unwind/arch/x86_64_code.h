/* As much of x86_64's instructions as code_flow needs: their lengths, and what they do to the stack. */
#pragma once

#include "unwind/code_flow.h"

struct flow_step x86_64_execute(struct reader *code, struct flow_state *state);
