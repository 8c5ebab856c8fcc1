/*
 * Puts a sample's Python and native frames into one order, and hides what the view leaves out. A merge never
 * fails and never reorders: frames that cannot be placed stay on the root side of a marker.
 */
#pragma once

#include "render/frame_view.h"
#include "render/role.h"
#include "stacks/tally.h"

enum merge_marker {
	MARK_TRUNCATED,
	MARK_UNWIND_FAILED,
	MARK_PYTHON_FAILED,
	MARK_GC,
	MERGE_MARKERS,
};

struct merged_frame {
	enum {
		MERGED_PYTHON,
		MERGED_NATIVE,
		MERGED_MARKER
	} source;
	uint16_t index; /* into the raw stack's frames of that kind, or an enum merge_marker */
};

/* Its faults are those that the view shows. */
struct merged_stack {
	bool inexact;
	bool unwind_failed, truncated; /* of the native stack */
	bool python_failed;
	size_t depth;
	struct merged_frame frames[MAX_PYTHON_FRAMES + MAX_NATIVE_FRAMES + MERGE_MARKERS]; /* root first */
};

/* `roles` has an enum role for each native frame. */
void interleave_stacks(const struct raw_stack *stack, const uint8_t *roles, enum frame_view view,
		       struct merged_stack *ret);
