/* The client's side: it queues questions, watches the two processes, and replaces them when they fail. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/intern.h"
#include "helper/queue.h"
#include "helper/stalls.h"
#include "helper/worker.h"

/*
 * Deadlines count the ticks at which both processes were found asleep. So neither a busy machine nor a pause of
 * this process makes a stall.
 */
#define TICK (250 * NS_PER_MS)
#define MAX_IDLE_TICKS 5 /* in a row, without using the CPU */
#define MAX_ASLEEP_TICKS 80 /* in all, for one question */
#define MAX_DOWNLOAD_TICKS 240
#define MAX_CPU_TIME (4 * NS_PER_SECOND)

#define TIME_BETWEEN_STARTS (5 * NS_PER_SECOND) /* after one has failed */
#define MAX_EXIT_WAIT_MS 500
/* Descriptors in flight count against RLIMIT_NOFILE. */
#define MAX_IN_FLIGHT 8
#define MAX_COSTLY_FILES 1024

struct pending {
	TAILQ_ENTRY(pending) link;
	struct request request;
	struct message message;
	unsigned crashes, stalls;
};

TAILQ_HEAD(pending_list, pending);

/* How the first question has fared since a tick first saw it. */
struct progress {
	bool watched;
	uint64_t first_cpu_time, last_cpu_time;
	unsigned idle_ticks, asleep_ticks, download_ticks;
};

struct helper {
	bool debuginfod;
	struct buffer layouts;
	int epoll_fd, timer_fd, stalls_fd;
	bool ticking;
	struct stalls *stalls;
	struct intern efforts; /* an enum effort for each file that the parser could not finish */
	int start_error;
	uint64_t next_start;

	struct pending_list queue;
	struct pending *unsent; /* the first such, or NULL */
	size_t in_flight;
	struct message answer;
	struct progress progress;

	int socket, parser_socket; /* the second is the opener's end, and is only passed on */
	uint32_t events;
	pthread_mutex_t lock; /* for writing what follows, and for reading it from another thread */
	pid_t opener, parser;
	struct helper_usage ended;
};

static const struct question *question_of(const struct pending *pending)
{
	return (const void *)pending->message.body.data;
}

static struct pending *pending_new(const struct request *request, const struct question *question)
{
	struct pending *pending = malloc(sizeof(*pending));
	const char *path = request->path ?: "";
	struct buffer body = {};

	buffer_append(&body, question, sizeof(*question));
	buffer_append(&body, request->data, question->data_size);
	buffer_append(&body, path, strlen(path) + 1);
	if (!pending || body.failed) {
		buffer_clear(&body);
		free(pending);
		return NULL;
	}

	*pending = (struct pending){ .request = *request,
				     .message = { .header.type = request->type, .body = body } };
	memcpy(pending->message.fds, request->fds, sizeof(request->fds));
	return pending;
}

/* Takes the first question off the list. Without an answer, nobody is told. */
static void finish_first(struct pending_list *list, struct message *answer)
{
	struct pending *pending = TAILQ_FIRST(list);

	TAILQ_REMOVE(list, pending, link);
	if (answer && pending->request.deliver)
		pending->request.deliver(&pending->request, question_of(pending), answer);
	buffer_clear(&pending->message.body);
	free(pending);
}

static void fail_first(struct pending_list *list, int error)
{
	struct message answer = EMPTY_MESSAGE;

	answer.header.status = error;
	finish_first(list, &answer);
}

/* Questions that fail for the same reason have the same subject. */
static uint64_t subject_of(const struct pending *pending)
{
	const struct question *question = question_of(pending);
	const uint64_t parts[] = { pending->request.type, question->id, question->device, question->inode,
				   question->inode ? 0 : question->pid };

	return hash_bytes(parts, sizeof(parts));
}

static enum effort effort_for(const struct helper *helper, const struct pending *pending)
{
	uint64_t subject = subject_of(pending);
	uint32_t id;

	return intern_find(&helper->efforts, &subject, sizeof(subject), &id) ?
		       *(enum effort *)intern_value(&helper->efforts, id) :
		       EFFORT_FULL;
}

/* Returns false if the question is not worth asking again. */
static bool lower_effort(struct helper *helper, const struct pending *pending)
{
	bool is_naming = pending->request.type == ASK_NAMES || pending->request.type == ASK_GENERATED_NAMES;
	bool read_dwarf = pending->message.header.status == EFFORT_FULL && !question_of(pending)->names_only;
	enum effort effort = EFFORT_NONE;
	uint64_t subject = subject_of(pending);
	uint32_t id;

	if (is_naming && pending->message.header.status < EFFORT_NO_DEMANGLING)
		effort = read_dwarf ? EFFORT_NO_DWARF : EFFORT_NO_DEMANGLING;

	if (intern_count(&helper->efforts) >= MAX_COSTLY_FILES)
		intern_clear(&helper->efforts);
	if (intern_add(&helper->efforts, &subject, sizeof(subject), &id) < 0)
		return false;
	*(enum effort *)intern_value(&helper->efforts, id) = effort;
	return effort != EFFORT_NONE;
}

static void set_ticking(struct helper *helper, bool ticking)
{
	struct timespec period = clock_timespec(ticking ? TICK : 0);

	if (helper->ticking != ticking)
		timerfd_settime(helper->timer_fd, 0, &(struct itimerspec){ period, period }, NULL);
	helper->ticking = ticking;
}

static int watch_fd(struct helper *helper, int operation, int fd, uint32_t events)
{
	return epoll_ctl(helper->epoll_fd, operation, fd, &(struct epoll_event){ .events = events }) < 0 ?
		       -errno :
		       0;
}

/* The questions stay, to be sent again. */
static void stop(struct helper *helper)
{
	struct pending *pending = TAILQ_FIRST(&helper->queue);

	pthread_mutex_lock(&helper->lock);
	worker_inspect(helper->opener, &helper->ended);
	worker_inspect(helper->parser, &helper->ended);
	worker_kill(TAKE(helper->opener, 0));
	worker_kill(TAKE(helper->parser, 0));
	pthread_mutex_unlock(&helper->lock);

	/* A forked command may still hold the socket, so closing is not enough. */
	watch_fd(helper, EPOLL_CTL_DEL, helper->socket, 0);
	closep(&helper->socket);
	closep(&helper->parser_socket);
	helper->socket = helper->parser_socket = -1;
	message_clear(&helper->answer);
	helper->progress = (struct progress){};
	helper->in_flight = 0;

	if (pending && pending->request.type == ASK_START)
		finish_first(&helper->queue, NULL);
	TAILQ_FOREACH(pending, &helper->queue, link)
	pending->message.done = 0;
	helper->unsent = TAILQ_FIRST(&helper->queue);
}

/* Returns our end of its socket. */
static int start_worker(struct helper *helper, const char *name, pid_t *ret)
{
	int pair[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return -errno;

	pid = worker_start(name, pair[1]);
	close(pair[1]);
	if (pid < 0) {
		close(pair[0]);
		return pid;
	}

	pthread_mutex_lock(&helper->lock);
	*ret = pid;
	pthread_mutex_unlock(&helper->lock);
	return pair[0];
}

static int start(struct helper *helper)
{
	struct request request = { .type = ASK_START, .data = helper->layouts.data };
	struct pending *pending;

	helper->socket = start_worker(helper, OPENER_NAME, &helper->opener);
	if (helper->socket < 0)
		return helper->socket;
	helper->parser_socket = start_worker(helper, PARSER_NAME, &helper->parser);
	if (helper->parser_socket < 0)
		return helper->parser_socket;

	memcpy(request.fds, (int[]){ helper->parser_socket, helper->stalls_fd, -1 }, sizeof(request.fds));
	pending = pending_new(&request,
			      &(struct question){ .id = hash_number(0), .data_size = helper->layouts.size });
	if (!pending)
		return -ENOMEM;

	TAILQ_INSERT_HEAD(&helper->queue, pending, link);
	helper->unsent = pending;
	helper->stalls->place = 0;
	helper->stalls->downloading = false;
	helper->events = EPOLLIN;
	if (fcntl(helper->socket, F_SETFL, O_NONBLOCK) < 0)
		return -errno;
	return watch_fd(helper, EPOLL_CTL_ADD, helper->socket, EPOLLIN);
}

static void fail_to_start(struct helper *helper, int error)
{
	stop(helper);
	helper->start_error = error;
	helper->next_start = clock_now(CLOCK_MONOTONIC) + TIME_BETWEEN_STARTS;
}

/* Calls nobody back. If sending fails for good, reading or the deadline will find that out. */
static void send_questions(struct helper *helper)
{
	uint32_t events;
	int r = 0;

	if (helper->unsent && !helper->opener && clock_now(CLOCK_MONOTONIC) >= helper->next_start) {
		r = start(helper);
		if (r < 0)
			fail_to_start(helper, r);
	}
	if (!helper->opener)
		return;

	while (r == 0 && helper->unsent && helper->in_flight < MAX_IN_FLIGHT) {
		struct pending *pending = helper->unsent;

		if (!pending->message.done)
			pending->message.header.status = effort_for(helper, pending);
		r = message_send(helper->socket, &pending->message);
		if (r == 0) {
			helper->unsent = TAILQ_NEXT(pending, link);
			helper->in_flight++;
		}
	}

	events = EPOLLIN | (r == -EAGAIN ? EPOLLOUT : 0);
	if (events != helper->events && watch_fd(helper, EPOLL_CTL_MOD, helper->socket, events) == 0)
		helper->events = events;
}

int helper_ask(struct helper *helper, const struct request *request, const struct question *question)
{
	struct question asked = *question;
	struct pending *pending;

	if (!helper->opener && clock_now(CLOCK_MONOTONIC) < helper->next_start)
		return helper->start_error;

	asked.debuginfod &= helper->debuginfod;
	pending = pending_new(request, &asked);
	if (!pending)
		return -ENOMEM;

	if (TAILQ_EMPTY(&helper->queue))
		stalls_expire(helper->stalls);
	TAILQ_INSERT_TAIL(&helper->queue, pending, link);
	helper->unsent = helper->unsent ?: pending;
	set_ticking(helper, true);
	send_questions(helper);
	return 0;
}

/* `error` is -ETIMEDOUT for a stall, -ETIME for too much CPU time, and anything else for a crash. */
static void recover(struct helper *helper, int error)
{
	struct pending *first = TAILQ_FIRST(&helper->queue);
	bool again = true;

	set_ticking(helper, true);
	if (first && first->request.type == ASK_START) {
		fail_to_start(helper, error);
		return;
	}

	if (first && error == -ETIMEDOUT && helper->stalls->place) {
		stalls_add(helper->stalls, helper->opener, helper->parser);
		again = ++first->stalls < MAX_STALLS / 4;
	} else if (first && (error == -ETIME || first->crashes++)) {
		/* A first crash may be somebody's kill(1), or the doing of an earlier file. */
		again = lower_effort(helper, first);
		error = -ECANCELED;
	}

	stop(helper);
	if (!again) {
		helper->unsent = TAILQ_NEXT(first, link);
		fail_first(&helper->queue, error);
	}
}

static void receive_answers(struct helper *helper)
{
	/* The bound leaves the caller time for its other work. */
	for (size_t i = 0; i < MAX_IN_FLIGHT && helper->opener; i++) {
		_cleanup_(message_clear) struct message answer = EMPTY_MESSAGE;
		int r = message_receive(helper->socket, &helper->answer);

		if (r == -EAGAIN)
			return;
		if (r < 0 || !helper->in_flight) {
			recover(helper, r ?: -EBADMSG);
			return;
		}

		answer = TAKE(helper->answer, EMPTY_MESSAGE);
		if (TAILQ_FIRST(&helper->queue)->request.type == ASK_START && answer.header.status < 0) {
			fail_to_start(helper, answer.header.status);
			return;
		}
		helper->in_flight--;
		helper->progress = (struct progress){};
		helper->start_error = 0;
		finish_first(&helper->queue, &answer);
	}
}

/* Returns 0 while the first question may go on, or an error for recover(). */
static int check_progress(struct helper *helper)
{
	struct progress *progress = &helper->progress;
	struct helper_usage usage = {};
	bool opener_runs = worker_inspect(helper->opener, &usage) == 'R';
	bool parser_runs = worker_inspect(helper->parser, &usage) == 'R';
	uint64_t cpu_time = usage.user_ns + usage.system_ns;
	bool asleep = !opener_runs && !parser_runs;

	if (!progress->watched || helper->stalls->downloading)
		progress->first_cpu_time = cpu_time;
	progress->watched = true;
	if (helper->stalls->downloading)
		return ++progress->download_ticks > MAX_DOWNLOAD_TICKS ? -ETIMEDOUT : 0;

	progress->idle_ticks = asleep && cpu_time == progress->last_cpu_time ? progress->idle_ticks + 1 : 0;
	progress->asleep_ticks += asleep;
	progress->last_cpu_time = cpu_time;
	if (cpu_time - progress->first_cpu_time > MAX_CPU_TIME)
		return -ETIME;
	/* Starting reads only this program, from a disk that may be slow. */
	if (progress->idle_ticks >= MAX_IDLE_TICKS && TAILQ_FIRST(&helper->queue)->request.type != ASK_START)
		return -ETIMEDOUT;
	return progress->asleep_ticks >= MAX_ASLEEP_TICKS ? -ETIMEDOUT : 0;
}

static void tick(struct helper *helper)
{
	int r = helper->opener && !TAILQ_EMPTY(&helper->queue) ? check_progress(helper) : 0;

	if (r < 0)
		recover(helper, r);
	stalls_expire(helper->stalls);
	set_ticking(helper, !TAILQ_EMPTY(&helper->queue) || workers_reap());
}

int helper_dispatch(struct helper *helper)
{
	uint64_t ticks;

	receive_answers(helper);
	if (read(helper->timer_fd, &ticks, sizeof(ticks)) > 0)
		tick(helper);
	send_questions(helper);

	while (!helper->opener && !TAILQ_EMPTY(&helper->queue)) {
		helper->unsent = TAILQ_NEXT(TAILQ_FIRST(&helper->queue), link);
		fail_first(&helper->queue, helper->start_error);
	}
	return 0;
}

int helper_wait(struct helper *helper)
{
	while (!TAILQ_EMPTY(&helper->queue)) {
		poll(&(struct pollfd){ helper->epoll_fd, POLLIN, 0 }, 1, TICK / NS_PER_MS);
		helper_dispatch(helper);
	}
	return 0;
}

int helper_fd(const struct helper *helper)
{
	return helper->epoll_fd;
}

int helper_start_error(const struct helper *helper)
{
	return helper->start_error;
}

void helper_add_usage(const struct helper *helper, struct helper_usage *sum)
{
	pthread_mutex_t *lock = (pthread_mutex_t *)&helper->lock;

	pthread_mutex_lock(lock);
	sum->user_ns += helper->ended.user_ns;
	sum->system_ns += helper->ended.system_ns;
	worker_inspect(helper->opener, sum);
	worker_inspect(helper->parser, sum);
	pthread_mutex_unlock(lock);
}

static int open_descriptors(struct helper *helper)
{
	void *shared;

	helper->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	helper->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	helper->stalls_fd = memfd_create("stalls", MFD_CLOEXEC);
	if (helper->epoll_fd < 0 || helper->timer_fd < 0 || helper->stalls_fd < 0 ||
	    ftruncate(helper->stalls_fd, sizeof(struct stalls)) < 0)
		return -errno;

	shared = mmap(NULL, sizeof(struct stalls), PROT_READ | PROT_WRITE, MAP_SHARED, helper->stalls_fd, 0);
	if (shared == MAP_FAILED)
		return -errno;
	helper->stalls = shared;
	return watch_fd(helper, EPOLL_CTL_ADD, helper->timer_fd, EPOLLIN);
}

int helper_new(const struct helper_options *options, struct helper **ret, struct failure *failure)
{
	_cleanup_(layout_set_freep) struct layout_set *layouts = NULL;
	_cleanup_(helper_freep) struct helper *helper = NULL;
	int r = layout_set_new(options->layout_directory, &layouts, failure);

	if (r < 0)
		return r;

	helper = malloc(sizeof(*helper));
	if (!helper)
		return failure_set(failure, -ENOMEM, "%m");
	*helper = (struct helper){
		.debuginfod = options->debuginfod,
		.efforts.value_size = sizeof(enum effort),
		.queue = TAILQ_HEAD_INITIALIZER(helper->queue),
		.answer = EMPTY_MESSAGE,
		.socket = -1,
		.parser_socket = -1,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};

	layout_set_pack(layouts, &helper->layouts);
	r = open_descriptors(helper) ?: buffer_status(&helper->layouts);
	if (r < 0)
		return failure_set(failure, r, "cannot prepare the helper processes: %m");

	*ret = TAKE_PTR(helper);
	return 0;
}

void helper_free(struct helper *helper)
{
	pid_t opener, parser;

	if (!helper)
		return;

	opener = helper->opener;
	parser = helper->parser;
	stop(helper);
	/* Only the CPU time of those that are reaped counts as this program's. */
	for (int i = 0;
	     i < MAX_EXIT_WAIT_MS && workers_reap() && (worker_lingers(opener) || worker_lingers(parser));
	     i++)
		usleep(1000);

	while (!TAILQ_EMPTY(&helper->queue))
		finish_first(&helper->queue, NULL);
	if (helper->stalls)
		munmap(helper->stalls, sizeof(struct stalls));
	closep(&helper->epoll_fd);
	closep(&helper->timer_fd);
	closep(&helper->stalls_fd);
	buffer_clear(&helper->layouts);
	intern_clear(&helper->efforts);
	free(helper);
}
