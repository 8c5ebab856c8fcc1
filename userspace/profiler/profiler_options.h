/* What a caller asks of the profiler. */
#pragma once

#include "process/selection.h"
#include "profile/timeline.h"
#include "recipes/survey.h"
#include "render/frame_view.h"

/* What the timelines of profiles tell, for the types that have one. */
enum timing {
	TIMING_NONE,
	TIMING_SECONDS, /* the second of each value, and its thread only with `threads` */
	TIMING_ORDER, /* what each thread did in turn */
};

struct profiler_options {
	struct selection selection;

	struct type_set types; /* at least one */
	unsigned frequency;
	uint64_t stall; /* a callback that lasts longer than this is one */
	bool at_end; /* a profile of memory shows its end, and not its peak */
	enum frame_view frames;
	bool frame_pointers; /* --unwind fp */
	bool threads;
	enum timing timing;
	bool gil_only;
	bool debuginfod;
	bool ignore_kernel_bug; /* run on a kernel that the usercopy lock-up affects */
	bool time_programs; /* turn on the kernel's BPF statistics, for `bpf_runs` and `bpf_run_ns` */
	const char *btf_path;
	const char *layout_directory;
	struct recipe_choice recipes;
	struct survey *survey; /* if set, its recipes are followed instead, and it counts every sample */

	/* For a snapshot alone. It goes by the first, and not by the selection's `no_children`. */
	bool subprocesses;
	bool locals;

	/* Something that the user should know, said once. Optional. The text may quote a target. */
	void (*notice)(void *context, const char *text);
	void *context;
};

static inline bool profiler_names_threads(const struct profiler_options *options)
{
	return options->threads ||
	       (options->timing == TIMING_ORDER && profile_type_has_timeline(options->types.items[0]));
}
