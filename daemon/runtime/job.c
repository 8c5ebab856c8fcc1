#include "daemon/runtime/job.h"

#include <sys/eventfd.h>

static void *run_job(void *context)
{
	struct job *job = context;

	job->run(job->context);
	job->running = false;
	if (job->done_fd >= 0)
		eventfd_write(job->done_fd, 1);
	return NULL;
}

void job_start(struct job *job, void (*run)(void *context), void *context, int done_fd)
{
	*job = (struct job){ .run = run, .context = context, .done_fd = done_fd, .running = true };
	job->joinable = pthread_create(&job->thread, NULL, run_job, job) == 0;
	/* Late is better than never. */
	if (!job->joinable)
		run_job(job);
}

void job_join(struct job *job)
{
	if (job->joinable)
		pthread_join(job->thread, NULL);
	job->joinable = false;
}
