/*
 * Time by stack, for any number of processes: what the profiler produces and every format writes. A profile
 * copies what it is given, makes all text valid UTF-8, and stores equal things once. It is not thread-safe.
 */
#pragma once

#include <sys/types.h>

#include "base/cleanup.h"

enum profile_mode {
	PROFILE_CPU,
	PROFILE_WALL,
	PROFILE_OFF_CPU,
};

enum frame_kind {
	FRAME_PYTHON,
	FRAME_NATIVE,
	FRAME_KERNEL,
	FRAME_MARKER,
};

/* NULL and "" mean the same going in; a profile hands out "". */
struct frame {
	enum frame_kind kind;
	const char *name;   /* a marker's has its brackets; empty for native code without a symbol */
	const char *module; /* a Python module's name, or the path of a native library */
	const char *build_id;
	const char *file; /* the source file */
	uint32_t line;
	uint32_t first_line;
	uint64_t address; /* where a function without a name starts in its library; otherwise 0 */
	bool inlined;	  /* into the frame before it */
};

struct label {
	const char *key;
	const char *value;
};

/* A process, between two execs. PID 0 is no process: the owner of samples whose process is unknown. */
struct profile_process {
	pid_t pid;
	const char *name;
	const struct label *labels;
	size_t label_count;
};

enum wait_reason {
	WAIT_NONE, /* on a CPU */
	WAIT_GIL,
	WAIT_LOCK,
	WAIT_SLEEP,
	WAIT_NETWORK,
	WAIT_DISK,
	WAIT_RUN_QUEUE,
	WAIT_OTHER,
};

enum gil_state {
	GIL_UNKNOWN,
	GIL_HELD,
	GIL_RELEASED,
};

struct sample {
	uint32_t process; /* from profile_add_process() */
	pid_t tid;	  /* 0 when threads are not kept apart */
	const char *thread_name;
	enum wait_reason wait;
	enum gil_state gil;
	const uint32_t *frames; /* from profile_add_frame(), root first */
	size_t depth;
	uint64_t nanoseconds; /* in PROFILE_CPU, a multiple of the period */
};

struct profile_info {
	enum profile_mode mode;
	uint64_t period;
	uint64_t start; /* CLOCK_REALTIME */
	uint64_t duration;
};

struct profile;

int profile_new(const struct profile_info *info, struct profile **ret);
void profile_free(struct profile *profile);
DEFINE_CLEANUP(struct profile *, profile_free)

const struct profile_info *profile_info(const struct profile *profile);
void profile_set_time(struct profile *profile, uint64_t start, uint64_t duration);

int profile_add_process(struct profile *profile, const struct profile_process *process, uint32_t *ret_id);
int profile_add_frame(struct profile *profile, const struct frame *frame, uint32_t *ret_id);
/*
 * Samples that differ only in their time add up. Returns 1 if the profile was too full for a new stack, so
 * that the time went to the process's "[too many stacks]" instead.
 */
int profile_add_sample(struct profile *profile, const struct sample *sample);

/* "gil", "lock", "sleep", "network", "disk", "run queue", "other"; "" for WAIT_NONE. */
const char *wait_reason_name(enum wait_reason reason);
/* "[gil wait]", "[lock wait]", "[sleep]", "[network wait]", "[disk wait]", "[run queue]", "[wait]". */
const char *wait_reason_marker(enum wait_reason reason);
