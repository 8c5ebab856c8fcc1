/* Which frames a stack shows. */
#pragma once

enum frame_view {
	FRAMES_MERGED, /* without those that only start the interpreter or pass a call on */
	FRAMES_PYTHON,
	FRAMES_FULL,
};
