#include "helper/worker.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/procfs.h"
#include "helper/helper_protocol.h"

/* A sanitizer's report must be seen. Otherwise a stuck process would keep the reader of that pipe waiting. */
#ifdef __SANITIZE_ADDRESS__
#define ERROR_FD STDERR_FILENO
#else
#define ERROR_FD STDOUT_FILENO
#endif

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Those that are running when the limit is reached may yet join the list. */
static pid_t lingering[2 * MAX_LINGERING];
static size_t lingering_count;

void helper_main(char **argv)
{
	bool is_opener = argv[0] && strcmp(argv[0], OPENER_NAME) == 0;

	if (!is_opener && (!argv[0] || strcmp(argv[0], PARSER_NAME) != 0))
		return;

	if (file_close_from(STDERR_FILENO + 1) < 0 || prctl(PR_SET_NAME, argv[0]) < 0 ||
	    prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || chdir("/") < 0)
		_exit(EXIT_FAILURE);
	if (is_opener)
		opener_main();
	parser_main();
}

static int plan_descriptors(posix_spawn_file_actions_t *actions, int socket)
{
	return IN_TURN(posix_spawn_file_actions_adddup2(actions, socket, STDIN_FILENO),
		       posix_spawn_file_actions_addopen(actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0),
		       posix_spawn_file_actions_adddup2(actions, ERROR_FD, STDERR_FILENO));
}

/* A terminal and systemd signal every process, and the last profile still needs its names after that. */
static int plan_signals(posix_spawnattr_t *attributes)
{
	sigset_t all;

	sigfillset(&all);
	return IN_TURN(posix_spawnattr_setsigmask(attributes, &all),
		       posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP));
}

pid_t worker_start(const char *name, int socket)
{
	_cleanup_(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions = {};
	_cleanup_(posix_spawnattr_destroy) posix_spawnattr_t attributes = {};
	char *argv[] = { (char *)name, NULL };
	pid_t pid = 0;
	int error;

	if (workers_reap() >= MAX_LINGERING)
		return -EAGAIN;

	error = IN_TURN(posix_spawn_file_actions_init(&actions), posix_spawnattr_init(&attributes),
			plan_descriptors(&actions, socket), plan_signals(&attributes),
			posix_spawn(&pid, "/proc/self/exe", &actions, &attributes, argv, environ));
	return error ? -error : pid;
}

char worker_inspect(pid_t pid, struct helper_usage *sum)
{
	struct task_status status;

	if (!pid || procfs_process_status(pid, &status) < 0)
		return 0;

	sum->user_ns += status.user_ns;
	sum->system_ns += status.system_ns;
	return status.state;
}

void worker_kill(pid_t pid)
{
	if (pid <= 0)
		return;

	kill(pid, SIGKILL);
	pthread_mutex_lock(&lock);
	if (lingering_count < ARRAY_SIZE(lingering))
		lingering[lingering_count++] = pid;
	pthread_mutex_unlock(&lock);
}

bool worker_lingers(pid_t pid)
{
	bool found = false;

	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < lingering_count; i++)
		found |= lingering[i] == pid;
	pthread_mutex_unlock(&lock);
	return found;
}

bool workers_are_ending(void)
{
	bool found = false;

	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < lingering_count && !found; i++) {
		char state = worker_inspect(lingering[i], &(struct helper_usage){});

		found = state == 'R' || state == 'Z';
	}
	pthread_mutex_unlock(&lock);
	return found;
}

size_t workers_reap(void)
{
	size_t kept = 0;

	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < lingering_count; i++)
		if (waitpid(lingering[i], NULL, WNOHANG) == 0)
			lingering[kept++] = lingering[i];
	lingering_count = kept;
	pthread_mutex_unlock(&lock);
	return kept;
}
