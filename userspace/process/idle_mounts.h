/*
 * A module's descriptors keep their mounts busy, so that umount fails. This finds the modules that hold a
 * mount which no selected process uses any more, and closes them.
 */
#pragma once

#include "process/tracker.h"

/* Start from zero. */
struct idle_mounts {
	struct map modules; /* by number; references */
};

/* Submit all records first. It costs nothing unless some process has exited or unmapped code. */
int idle_mounts_find(struct tracker *tracker, struct idle_mounts *idle);
/* Each module closes with its last reference. So seal first any batch that names one, which takes its own. */
void idle_mounts_release(struct tracker *tracker, const struct idle_mounts *idle);
/* Without a release, the next search finds the same again. Suits _cleanup_(). */
void idle_mounts_clear(struct idle_mounts *idle);
