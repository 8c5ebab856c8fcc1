/* Reduces a finished sample to what does not vary between samples of the same stack. */
#pragma once

#include "kernel/record_view.h"
#include "process/process.h"
#include "stacks/tally.h"

/* Sets the frames, and the attributes that the sample itself has. */
void raw_stack_fill(struct raw_stack *stack, const struct sample_view *view, const struct process *process);
