#include "daemon/history/archiver.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "daemon/history/store.h"
#include "daemon/runtime/log.h"
#include "format/pprof.h"

struct archiver {
	int lock_fd;
	pthread_t thread;
	bool joinable;
	atomic_bool busy;

	/* The thread's, while it runs. */
	struct store store;
	struct history_caps caps;
	struct profile_info info;
	struct buffer pprof;
	uint64_t samples;
	uint64_t lost_profiles; /* since the last one that was stored */
	uint64_t lost_samples;
};

/* Like `mkdir -p`, with the last directory private. */
static int make_directory(const char *path)
{
	_cleanup_free_ char *parent = strdup(path);

	for (char *slash = parent; slash && (slash = strchr(slash + 1, '/'));) {
		if (!slash[strspn(slash, "/")])
			break;
		*slash = '\0';
		mkdir(parent, 0755);
		*slash = '/';
	}
	return mkdir(path, 0700) == 0 || errno == EEXIST ? 0 : -errno;
}

static int lock_directory(struct archiver *archiver, const char *path, struct failure *failure)
{
	int r = make_directory(path);

	if (r == 0 && (archiver->lock_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		r = -errno;
	if (r < 0)
		failure_set(failure, r, "cannot use the state directory %s: %m", path);
	else if (flock(archiver->lock_fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		r = failure_set(failure, -EBUSY, "another daemon is using the state directory %s", path);
	else
		return 0;

	failure_advise(failure, "Name another directory with --state-dir.");
	return r;
}

int archiver_new(const char *state_directory, struct archiver **ret, struct failure *failure)
{
	_cleanup_(archiver_freep) struct archiver *archiver = calloc(1, sizeof(*archiver));
	int r;

	if (!archiver)
		return failure_set(failure, -ENOMEM, "cannot open the history: %m");
	archiver->lock_fd = -1;

	r = lock_directory(archiver, state_directory, failure);
	if (r < 0)
		return r;
	r = store_open(&archiver->store, state_directory, true, failure);
	if (r < 0)
		return r;

	*ret = TAKE_PTR(archiver);
	return 0;
}

static void join(struct archiver *archiver)
{
	if (TAKE(archiver->joinable, false))
		pthread_join(archiver->thread, NULL);
}

static void report_losses(struct archiver *archiver)
{
	if (archiver->lost_profiles)
		log_warning("the history lacks %" PRIu64 " samples in %" PRIu64
			    " intervals that could not be stored",
			    archiver->lost_samples, archiver->lost_profiles);
	archiver->lost_profiles = archiver->lost_samples = 0;
}

void archiver_free(struct archiver *archiver)
{
	if (!archiver)
		return;

	join(archiver);
	report_losses(archiver);
	store_close(&archiver->store);
	closep(&archiver->lock_fd);
	free(archiver);
}

bool archiver_busy(const struct archiver *archiver)
{
	return archiver->busy;
}

static void note_loss(struct archiver *archiver, int error)
{
	archiver->lost_samples += archiver->samples;
	if (archiver->lost_profiles++)
		return;

	errno = -error;
	if (error == -EFBIG)
		log_warning("cannot store a profile: it is larger than --history-size");
	else
		log_warning("cannot store a profile in %s: %m", archiver->store.path);
}

static void *archive(void *context)
{
	struct archiver *archiver = context;

	store_trim(&archiver->store, archiver->caps.bytes, archiver->caps.age);
	if (archiver->pprof.size) {
		int r = store_write(&archiver->store, &archiver->info, &archiver->pprof,
				    archiver->caps.bytes);

		if (r < 0)
			note_loss(archiver, r);
		else
			report_losses(archiver);
	}

	buffer_clear(&archiver->pprof);
	archiver->busy = false;
	return NULL;
}

void archiver_submit(struct archiver *archiver, const struct profile *profile,
		     const struct history_caps *caps)
{
	join(archiver);
	archiver->caps = *caps;
	archiver->info = *profile_info(profile);
	archiver->samples = profile_total(profile) / archiver->info.period;

	if (caps->bytes && profile_sample_count(profile)) {
		int r = pprof_encode(profile, NULL, NULL, &archiver->pprof);

		if (r < 0) {
			note_loss(archiver, r);
			buffer_clear(&archiver->pprof);
		}
	}

	archiver->busy = true;
	archiver->joinable = pthread_create(&archiver->thread, NULL, archive, archiver) == 0;
	if (!archiver->joinable)
		archive(archiver);
}
