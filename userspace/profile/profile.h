/*
 * Time by stack, for any number of processes: what the profiler produces and every format writes. A profile
 * copies what it is given, makes all text valid UTF-8, and stores equal things once. It is not thread-safe.
 */
#pragma once

#include <sys/types.h>

#include "base/cleanup.h"

/* Longer text is cut and ends in "...". A deeper stack keeps its leaf end, under "[truncated]". */
#define PROFILE_MAX_TEXT 4096
#define PROFILE_MAX_DEPTH 4096
/* A profile of this size is full: it takes no new frames or stacks, and soon after no new processes. */
#define PROFILE_MAX_BYTES ((size_t)32 << 20)

#define MARKER_LOST "[lost]"
#define MARKER_PYTHON_FAILED "[python walk failed]"
#define MARKER_UNREADABLE "[unreadable]"
#define MARKER_TRUNCATED "[truncated]"
#define MARKER_TOO_MANY_STACKS "[too many stacks]"
#define MARKER_NO_FRAMES "[no frames]" /* stands for an empty stack, which viewers would drop */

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
	const char *name; /* a marker's has its brackets; empty for native code without a symbol */
	const char *module; /* a Python module's name, or the path of a native library */
	const char *build_id;
	const char *file; /* the source file */
	uint32_t line;
	uint32_t first_line;
	uint64_t address; /* where a function without a name starts in its library; otherwise 0 */
	bool inlined; /* into the frame before it */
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
	pid_t tid; /* 0 when threads are not kept apart */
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
/*
 * Charges what is added from now on to this process. The more it has been charged, the sooner the profile is
 * full for it, so that it cannot take more than three quarters of the room that the others leave.
 */
#define PROFILE_NOBODY UINT32_MAX
int profile_charge(struct profile *profile, uint32_t process);
int profile_add_frame(struct profile *profile, const struct frame *frame, uint32_t *ret_id);
/*
 * Samples that differ only in their time add up. Returns 1 if the profile was too full for a new stack, so
 * that the time went to the process's "[too many stacks]" instead.
 */
int profile_add_sample(struct profile *profile, const struct sample *sample);
/* Time whose stacks are unknown. Even a full profile takes it. */
int profile_add_lost(struct profile *profile, uint32_t process, uint64_t nanoseconds);

/* Ids and indexes run from 0 to the count. What is handed out lasts as long as the profile. */
uint32_t profile_process_count(const struct profile *profile);
const struct profile_process *profile_process(const struct profile *profile, uint32_t id);
uint32_t profile_frame_count(const struct profile *profile);
const struct frame *profile_frame(const struct profile *profile, uint32_t id);

/* Stacks are stored folded into each other, so a reader lends the room to spell one out. */
struct sample_room {
	struct sample sample;
	uint32_t frames[PROFILE_MAX_DEPTH];
};

size_t profile_sample_count(const struct profile *profile);
/* The result lives in `room`. Its time is never 0, nor is its depth. */
const struct sample *profile_sample(const struct profile *profile, size_t index, struct sample_room *room);
/* The same as profile_sample()->process, without the cost of the stack. */
uint32_t profile_sample_process(const struct profile *profile, size_t index);

/* The time of all samples. */
uint64_t profile_total(const struct profile *profile);
size_t profile_memory(const struct profile *profile);
/* Whether it has had to refuse a stack. */
bool profile_overflowed(const struct profile *profile);

/* The value of the label with this key, or NULL. */
const char *profile_process_label(const struct profile_process *process, const char *key);

/* Turns times into whole periods, rounded so that the total is kept. Start from { .period = N }. */
struct period_counter {
	uint64_t period;
	uint64_t nanoseconds;
};

uint64_t period_counter_add(struct period_counter *counter, uint64_t nanoseconds);

/* "cpu", "wall", "off-cpu". */
const char *profile_mode_name(enum profile_mode mode);
/* "held", "released"; "" for GIL_UNKNOWN. */
const char *gil_state_name(enum gil_state state);
/* "gil", "lock", "sleep", "network", "disk", "run queue", "other"; "" for WAIT_NONE. */
const char *wait_reason_name(enum wait_reason reason);
/* "[gil wait]", "[lock wait]", "[sleep]", "[network wait]", "[disk wait]", "[run queue]", "[wait]". */
const char *wait_reason_marker(enum wait_reason reason);
