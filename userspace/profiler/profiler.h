/*
 * The profiler as a whole: follows the selected processes, samples them, and hands out profiles. It runs in
 * its caller's thread and event loop.
 */
#pragma once

#include "base/failure.h"
#include "profile/profile.h"
#include "profiler/counters.h"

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
	const struct label *labels;
	size_t label_count;
};

struct profiler_options {
	/* The target: `pids`, else the Python processes in `cgroup`, else every Python process. */
	const pid_t *pids;
	size_t pid_count;
	bool no_children;
	bool from_exec; /* the pids are about to exec the command: sample nothing before that */
	const char *cgroup;

	enum profile_mode mode;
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

struct profiler;

/* Checks the host and the target and loads the BPF programs. `options` must outlive the profiler. */
int profiler_new(const struct profiler_options *options, struct profiler **ret, struct failure *failure);
void profiler_free(struct profiler *profiler);
DEFINE_CLEANUP(struct profiler *, profiler_free)

int profiler_start(struct profiler *profiler, struct failure *failure);
/* Takes no more samples, so that the next profile and the counters agree exactly. */
void profiler_stop(struct profiler *profiler);

/* Call profiler_dispatch() whenever this descriptor is readable. It has its own timer. */
int profiler_fd(const struct profiler *profiler);
int profiler_dispatch(struct profiler *profiler);

/* Whether the target is `pids`, and they and their descendants have all exited. */
bool profiler_target_gone(const struct profiler *profiler);

/* Asks `admit` about every living candidate again, as after a change of rules. */
int profiler_readmit(struct profiler *profiler);

/* Everything since the start or the last call. Successive profiles leave no gap. */
int profiler_collect(struct profiler *profiler, struct profile **ret);

/*
 * Instead of profiler_start(): one sample of every thread of the target, running (WAIT_NONE) or not. Needs
 * PROFILE_WALL and `threads`.
 */
int profiler_snapshot(struct profiler *profiler, struct profile **ret, struct failure *failure);

void profiler_counters(const struct profiler *profiler, struct profiler_counters *ret);
