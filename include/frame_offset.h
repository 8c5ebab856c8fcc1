/* What the `offset` of a struct python_frame can say besides a place. Instructions are at even offsets. */
#pragma once

/* The place could not be worked out, so the frame has no line. */
#define OFFSET_UNKNOWN 0x7ffffffe

/*
 * Added for a suspended generator or coroutine that throw() has put on the stack, on its way to the one that
 * it awaits. No call of the evaluation loop runs such a frame.
 */
#define OFFSET_THROWN 1
