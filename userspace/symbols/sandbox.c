#include "symbols/sandbox.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/procfs.h"

#define NOBODY 65534
#define CPU_SECONDS 2
/* A child is given up after one wait in which it has not run. On a busy host it may need many. */
#define WAIT_SECONDS 3
#define MAX_WAITS 10

static int transfer(int fd, void *data, size_t size, bool sending)
{
	for (char *at = data; size;) {
		ssize_t done = sending ? send(fd, at, size, MSG_NOSIGNAL) : recv(fd, at, size, 0);

		if (done < 0 && errno == EINTR)
			continue;
		if (done <= 0)
			return done < 0 ? -errno : -EPIPE;
		at += done;
		size -= done;
	}
	return 0;
}

static int send_message(int fd, const void *data, size_t size)
{
	return transfer(fd, &size, sizeof(size), true) ?: transfer(fd, (void *)data, size, true);
}

static int receive_message(int fd, size_t limit, struct buffer *out)
{
	size_t size;
	int r;

	r = transfer(fd, &size, sizeof(size), false);
	if (r < 0)
		return r;
	if (size > limit)
		return -EMSGSIZE;

	buffer_truncate(out, 0);
	return buffer_extend(out, size) ? transfer(fd, out->data, size, false) : -ENOMEM;
}

/* The parent's BPF programs and perf events must not outlive it in a child. */
static void close_all_but(int socket_fd, const int fds[SANDBOX_FILES])
{
	for (int from = 0;;) {
		int kept = socket_fd >= from ? socket_fd : INT32_MAX;

		for (size_t i = 0; i < SANDBOX_FILES; i++)
			if (fds[i] >= from)
				kept = MIN(kept, fds[i]);
		if (kept > from)
			syscall(SYS_close_range, from, kept - 1, 0);
		if (kept == INT32_MAX)
			return;
		from = kept + 1;
	}
}

/* A limit that is lower already stays so. */
static bool restrict_to(int resource, rlim_t value)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) < 0)
		return false;

	limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, value);
	return setrlimit(resource, &limit) == 0;
}

static bool confine(int socket_fd, const struct sandbox_job *job)
{
	int64_t data_kib = procfs_number(getpid(), "status", "VmData");

	if (data_kib < 0)
		return false;

	close_all_but(socket_fd, job->fds);
	/* The systemd unit lacks CAP_SETUID, and its own confinement holds instead. */
	if (setresuid(NOBODY, NOBODY, NOBODY) < 0 && errno != EPERM && errno != EINVAL)
		return false;
	return prctl(PR_SET_DUMPABLE, 0) == 0 && restrict_to(RLIMIT_DATA, data_kib * 1024 + job->memory) &&
	       restrict_to(RLIMIT_CPU, CPU_SECONDS) && restrict_to(RLIMIT_NOFILE, 0);
}

static _Noreturn void serve(int socket_fd, const struct sandbox_job *job)
{
	void *context = confine(socket_fd, job) ? job->open(job->fds) : NULL;
	struct buffer request = {}, reply = {};

	while (context && receive_message(socket_fd, SIZE_MAX, &request) == 0) {
		buffer_truncate(&reply, 0);
		job->answer(context, &request, &reply);
		if (buffer_status(&reply) < 0 || send_message(socket_fd, reply.data, reply.size) < 0)
			break;
	}
	_exit(EXIT_SUCCESS);
}

int sandbox_start(struct sandbox *sandbox, const struct sandbox_job *job)
{
	_cleanup_close_ int parent_fd = -1, child_fd = -1;
	struct timeval patience = { .tv_sec = WAIT_SECONDS };
	int pair[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return -errno;

	parent_fd = pair[0];
	child_fd = pair[1];
	if (setsockopt(parent_fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
	    setsockopt(parent_fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0)
		return -errno;

	pid = fork();
	if (pid < 0)
		return -errno;
	if (pid == 0)
		serve(child_fd, job);

	*sandbox = (struct sandbox){ pid, TAKE_FD(parent_fd) };
	return 0;
}

static int wait_for_reply(const struct sandbox *sandbox)
{
	struct pollfd reply = { .fd = sandbox->socket_fd, .events = POLLIN };
	uint64_t time = 0;

	for (int waits = 1; TEMP_FAILURE_RETRY(poll(&reply, 1, WAIT_SECONDS * 1000)) == 0; waits++) {
		uint64_t before = TAKE(time, sandbox_cpu_time(sandbox));

		if (time == before || waits == MAX_WAITS)
			return -EAGAIN;
	}
	return 0;
}

int sandbox_ask(struct sandbox *sandbox, const void *request, size_t size, size_t limit, struct buffer *reply)
{
	return IN_TURN(send_message(sandbox->socket_fd, request, size), wait_for_reply(sandbox),
		       receive_message(sandbox->socket_fd, limit, reply));
}

uint64_t sandbox_cpu_time(const struct sandbox *sandbox)
{
	clockid_t clock;

	return sandbox->pid && clock_getcpuclockid(sandbox->pid, &clock) == 0 ? clock_now(clock) : 0;
}

void sandbox_stop(struct sandbox *sandbox)
{
	if (!sandbox->pid)
		return;

	close(sandbox->socket_fd);
	kill(sandbox->pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(sandbox->pid, NULL, 0));
	*sandbox = (struct sandbox){};
}
