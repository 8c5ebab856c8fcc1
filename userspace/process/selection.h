/* Which processes to sample. */
#pragma once

#include <sys/types.h>

#include "profile/label.h"

/* A process that the target covers, when first seen, after an exec, and when its user, cgroup or title changes. */
struct candidate {
	pid_t pid; /* it may have exited already */
	int64_t uid; /* at its exec; -1 if that was not seen */
	const char *name;
	const char *executable;
	const char *python_version; /* NULL if it has no interpreter, or none yet */
	const struct process *process; /* for profiler/launch.h */
};

/* What the caller decides about a candidate. The profiler copies the labels. */
struct admission {
	struct labels labels;
};

struct selection {
	/* The target: `pids`, else the Python processes in `cgroup`, else every Python process. */
	const pid_t *pids;
	size_t pid_count;
	bool no_children;
	bool from_exec; /* the pids are about to exec the command: sample nothing before that */
	const char *cgroup;

	/*
	 * Asked before a process is sampled; false leaves it out. Optional. A forked child starts with
	 * its parent's verdict and labels.
	 */
	bool (*admit)(void *context, const struct candidate *candidate, struct admission *ret);
	void *context;
};

/* Whether the target is whatever runs Python, on the host or in `cgroup`, rather than given processes. */
static inline bool is_host_wide(const struct selection *selection)
{
	return selection->pid_count == 0;
}
