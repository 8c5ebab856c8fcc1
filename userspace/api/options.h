/* What a caller asks of the profiler, and how it is asked back. */
#pragma once

#include "profile/profile.h"

enum frame_view {
	FRAMES_MERGED,
	FRAMES_PYTHON,
	FRAMES_FULL,
};

/* A process that the target covers, when first seen and again after each exec. */
struct candidate {
	pid_t pid; /* it may have exited already */
	const char *name;
	const char *executable;
	const char *python_version; /* NULL if it has no interpreter, or none yet */
};

/* What the caller decides about a candidate. The profiler copies the labels. */
struct admission {
	struct labels labels;
};

struct profiler_options {
	/* The target: `pids`, else the Python processes in `cgroup`, else every Python process. */
	const pid_t *pids;
	size_t pid_count;
	bool no_children;
	bool from_exec; /* the pids are about to exec the command: sample nothing before that */
	const char *cgroup;

	struct type_set types; /* at least one */
	unsigned frequency;
	enum frame_view frames;
	bool frame_pointers; /* --unwind fp */
	bool threads;
	bool gil_only;
	bool debuginfod;
	bool ignore_kernel_bug; /* run on a kernel that the usercopy lock-up affects */
	const char *btf_path;
	const char *layout_directory;

	void *context;
	/* Something that the user should know, said once. Optional. The text may quote a target. */
	void (*notice)(void *context, const char *text);
	/*
	 * Asked before a process is sampled; false leaves it out. Optional. A forked child is not asked
	 * about, and takes its parent's labels.
	 */
	bool (*admit)(void *context, const struct candidate *candidate, struct admission *ret);
};

/* Whether the target is whatever runs Python, on the host or in `cgroup`, rather than given processes. */
static inline bool is_host_wide(const struct profiler_options *options)
{
	return options->pid_count == 0;
}
