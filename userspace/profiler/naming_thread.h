/* The thread that names sealed batches and builds the profiles, in the order given. Private to this folder. */
#pragma once

#include <sys/queue.h>

#include "profiler/profiler_options.h"
#include "render/to_profiles.h"

struct naming_job {
	STAILQ_ENTRY(naming_job) link;
	struct batch *batch;
	bool ends_profiles, is_last;
	uint64_t start, duration; /* of those */
	uint64_t monotonic_start;

	/* The thread sets the rest. */
	int status;
	uint64_t faults[STACK_FAULTS];
	struct buffer notices; /* each with its NUL */
	struct profile *profiles[PROFILE_TYPE_COUNT]; /* one for each type, if the job ends them */
};

void naming_job_free(struct naming_job *job);
DEFINE_CLEANUP(struct naming_job *, naming_job_free)

struct naming_thread;

/* Borrows what the sources point to, which only this thread may use while it has a job. */
int naming_thread_new(const struct name_sources *sources, const struct profiler_options *options,
		      uint64_t period, struct naming_thread **ret);
/* Waits for the job in hand, and drops the others. */
void naming_thread_free(struct naming_thread *thread);

/* Takes the job over, until naming_thread_take() gives it back. */
void naming_thread_give(struct naming_thread *thread, struct naming_job *job);
/* Readable when a job is finished. */
int naming_thread_fd(const struct naming_thread *thread);
/* The oldest finished job, or NULL. */
struct naming_job *naming_thread_take(struct naming_thread *thread);
/* The jobs that were given and not yet taken. */
size_t naming_thread_load(const struct naming_thread *thread);
