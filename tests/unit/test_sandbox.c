#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "symbols/sandbox.h"

#include <cmocka.h>

#define MEMORY ((size_t)64 << 20)

static int kept_fd, other_fd;

static void *begin(_unused_ const int fds[SANDBOX_FILES])
{
	return &kept_fd;
}

static bool can_allocate(size_t size)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

static void answer(_unused_ void *context, const struct buffer *request, struct buffer *reply)
{
	if (strcmp(request->data, "die") == 0)
		raise(SIGKILL);
	if (strcmp(request->data, "block") == 0)
		pause();
	if (strcmp(request->data, "spin") == 0)
		for (volatile bool ever = true; ever;)
			continue;

	buffer_printf(reply, "kept %d, other %d, open %d, socket %d, little %d, much %d, root %d",
		      fcntl(kept_fd, F_GETFD) >= 0, fcntl(other_fd, F_GETFD) >= 0,
		      open("/", O_RDONLY | O_CLOEXEC) >= 0, socket(AF_UNIX, SOCK_STREAM, 0) >= 0,
		      can_allocate(MEMORY / 4), can_allocate(MEMORY), geteuid() == 0);
}

static int ask(const char *request, size_t limit, struct buffer *reply)
{
	_cleanup_(sandbox_stop) struct sandbox sandbox = {};

	assert_int_equal(
		sandbox_start(&sandbox, &(struct sandbox_job){ { kept_fd, -1 }, MEMORY, begin, answer }), 0);
	return sandbox_ask(&sandbox, request, strlen(request), limit, reply);
}

static void child_has_its_own_files_and_little_else(_unused_ void **state)
{
	_cleanup_(buffer_clear) struct buffer reply = {};

	assert_int_equal(ask("try", 100, &reply), 0);
	assert_string_equal(buffer_text(&reply),
			    "kept 1, other 0, open 0, socket 0, little 1, much 0, root 0");
}

static void child_that_dies_blocks_spins_or_says_too_much_is_an_error(_unused_ void **state)
{
	_cleanup_(buffer_clear) struct buffer reply = {};

	assert_int_equal(ask("die", 100, &reply), -EPIPE);
	assert_int_equal(ask("block", 100, &reply), -EAGAIN);
	assert_true(ask("spin", 100, &reply) < 0);
	assert_int_equal(ask("try", 10, &reply), -EMSGSIZE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(child_has_its_own_files_and_little_else),
		cmocka_unit_test(child_that_dies_blocks_spins_or_says_too_much_is_an_error),
	};

	other_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	kept_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
