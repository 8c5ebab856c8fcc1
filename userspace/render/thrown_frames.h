/*
 * Places the frames that throw() has put on the stack, as when a task is cancelled. In the chain they lie on top
 * of the run that called throw(), but native frames may stand between: asyncio's task_step(), for one.
 */
#pragma once

#include "render/namer.h"

/* Changes only anchors, and keeps them in order. Returns whether every place is certain. */
bool thrown_frames_place(struct raw_stack *stack, const struct namer *namer);
