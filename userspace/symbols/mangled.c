#include "symbols/mangled.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

/* Of CPU time. A real name takes some microseconds. */
#define TICK (20 * NS_PER_MS)
#define MAX_TICKS 3

enum ending {
	ENDING_FULL = 1,
	ENDING_LATE,
};

/*
 * The demanglers allocate only for a Rust identifier that is not ASCII, right after some other output and
 * until they have printed it. So it is safe to leave after a whole tick of silence, or at a piece in between.
 */
static __thread struct {
	sigjmp_buf abandon;
	volatile sig_atomic_t running, ticks, has_spoken;
	bool must_leave;
	char *name;
	size_t size;
} job;

static void on_tick(_unused_ int signal_number)
{
	if (job.running && ++job.ticks >= MAX_TICKS && !job.has_spoken)
		siglongjmp(job.abandon, ENDING_LATE);
	job.has_spoken = false;
}

static bool is_ascii(const char *text, size_t size)
{
	while (size && !(text[size - 1] & 0x80))
		size--;
	return !size;
}

static void collect(const char *text, size_t size, _unused_ void *context)
{
	size_t taken = MIN(size, MAX_SYMBOL_SIZE - 1 - job.size);

	if (taken)
		memcpy(job.name + job.size, text, taken);
	job.size += taken;
	job.name[job.size] = '\0';
	job.has_spoken = true;
	if ((taken < size || job.ticks >= MAX_TICKS) && (TAKE(job.must_leave, true) || is_ascii(text, size)))
		siglongjmp(job.abandon, taken < size ? ENDING_FULL : ENDING_LATE);
}

static bool run(typeof(rust_demangle_callback) *demangler, const char *symbol)
{
	job.size = 0;
	job.must_leave = false;
	switch (sigsetjmp(job.abandon, 0)) {
	case 0:
		job.running = true;
		if (!demangler(symbol, DMGL_NO_OPTS, collect, NULL))
			job.size = 0;
		break;
	case ENDING_LATE:
		job.size = 0;
		break;
	default:
		break;
	}
	job.running = false;
	return job.size;
}

static int start_timer(timer_t *ret)
{
	const struct sigaction action = { .sa_handler = on_tick, .sa_flags = SA_NODEFER | SA_RESTART };
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGVTALRM };
	const struct timespec tick = { .tv_nsec = TICK };
	sigset_t signals;

	event._sigev_un._tid = gettid();
	sigemptyset(&signals);
	sigaddset(&signals, SIGVTALRM);
	pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
	if (sigaction(SIGVTALRM, &action, NULL) < 0 || timer_create(CLOCK_THREAD_CPUTIME_ID, &event, ret) < 0)
		return -errno;

	timer_settime(*ret, 0, &(struct itimerspec){ tick, tick }, NULL);
	return 0;
}

bool mangled_read(const char *symbol, char name[MAX_SYMBOL_SIZE], uint64_t *spent)
{
	uint64_t started;
	timer_t timer;
	bool found;

	if ((!text_starts_with(symbol, "_Z") && !text_starts_with(symbol, "_R")) || start_timer(&timer) < 0)
		return false;

	started = clock_now(CLOCK_THREAD_CPUTIME_ID);
	job.name = name;
	job.ticks = 0;
	/* Rust's older scheme is a special case of C++'s. */
	found = run(rust_demangle_callback, symbol) || run(cplus_demangle_v3_callback, symbol);
	timer_delete(timer);

	*spent += clock_now(CLOCK_THREAD_CPUTIME_ID) - started;
	return found;
}
