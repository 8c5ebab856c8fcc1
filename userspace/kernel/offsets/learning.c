#include "kernel/offsets/learning.h"

#include <string.h>
#include <sys/prctl.h>

#include "kernel/bpf_objects.h"
#include "kernel/host.h"
#include "kernel/offsets/matching.h"
#include "kernel/offsets/offsets_btf.h"
#include "kernel/offsets/registers.h"

/* The pauses between looks at the witnesses double from the one to the other. */
#define FIRST_PAUSE_US 250
#define LAST_PAUSE_US 1024000

#define HOW_TO_MAKE_BTF                                                            \
	"run this on the running kernel's vmlinux with debug information: pahole " \
	"--btf_encode_detached=FILE vmlinux"

bool kernel_btf_is_usable(void)
{
	return offsets_read_btf(KERNEL_BTF, &(struct offsets){}) == 0;
}

static int find_registers(struct probe *probe, struct offsets *offsets, struct failure *failure)
{
	struct probe_caller caller;
	int r = probe_identify_caller(probe, &caller) ?: registers_find(probe, &caller, offsets);

	if (r == 0)
		return 0;
	failure_set(failure, r, "cannot find where this kernel saves a thread's registers: %s",
		    r == -ENODATA ? "there is not exactly one such place" : strerror(-r));
	failure_advise(failure, "Please report this, with what `uname -a` prints.");
	return r;
}

/* A witness that is still on its way to sleep has the wrong state, so a failure counts only if it lasts. */
static int match_witnesses(struct probe *probe, struct offsets *offsets, struct failure *failure)
{
	_cleanup_(witnesses_clear) struct witnesses witnesses = {};
	int r = witnesses_start(&witnesses, probe);
	const struct evidence evidence = { &probe->memory, kernel_architecture(), probe->word_size,
					   witnesses.all, host_pid_namespace().inode };

	for (useconds_t pause = FIRST_PAUSE_US; r == 0; pause *= 2) {
		r = witnesses_update(&witnesses);
		if (r < 0)
			break;
		r = matching_find_members(&evidence, offsets, failure);
		if (r != -ENODATA || pause > LAST_PAUSE_US)
			return r;
		r = 0;
		usleep(pause);
	}
	return failure_set(failure, r, "cannot watch a child process: %m");
}

static int learn_members(struct probe *probe, struct offsets *offsets, struct failure *failure)
{
	struct failure cause;
	int r = match_witnesses(probe, offsets, &cause);

	if (r == 0)
		return 0;
	failure_set(failure, r, "cannot learn this kernel's structs without BTF: %s", cause.message);
	if (r == -EAGAIN)
		failure_advise(failure, "That takes three more tasks for a moment. Raise `ulimit -u`, or "
					"TasksMax= in a systemd unit.");
	else
		failure_advise(failure, "Use a kernel built with CONFIG_DEBUG_INFO_BTF, or pass --btf FILE. "
					"To make the file, " HOW_TO_MAKE_BTF);
	return r;
}

int offsets_learn(struct offsets *ret, struct failure *failure)
{
	_cleanup_(probe_freep) struct probe *probe = NULL;
	struct offsets offsets = {};
	int r = IN_TURN(probe_new(&probe, failure), find_registers(probe, &offsets, failure),
			learn_members(probe, &offsets, failure));

	if (r == 0)
		*ret = offsets;
	return r;
}

int offsets_read_file(const char *path, struct offsets *ret, struct failure *failure)
{
	int r = access(path, R_OK) < 0 ? -errno : offsets_read_btf(path, ret);

	if (r == 0)
		return 0;
	if (r == -EINVAL)
		failure_set(failure, r, "%s holds no BTF", path);
	else
		failure_set(failure, r, "cannot read the BTF file %s: %m", path);
	failure_advise(failure, "Most kernels need no --btf. To make such a file, " HOW_TO_MAKE_BTF);
	return r;
}

static bool task_has(struct probe *probe, uint64_t task, const struct offsets *offsets, enum member member,
		     const void *value, size_t size)
{
	char found[TASK_NAME_SIZE];

	return offsets->known[member] &&
	       memory_read(&probe->memory, task + offsets->of[member], found, size) &&
	       memcmp(found, value, size) == 0;
}

/* This uses only what the caller knows about itself, since the file is the way out for those whom learning fails. */
static int check_file(struct probe *probe, const char *path, const struct offsets *measured,
		      struct failure *failure)
{
	char name[TASK_NAME_SIZE] = "";
	struct offsets described;
	struct probe_caller self;
	int r = offsets_read_file(path, &described, failure);

	if (r < 0)
		return r;

	prctl(PR_GET_NAME, name);
	if (probe_identify_caller(probe, &self) == 0 &&
	    (!measured->known[TASK_STACK] || described.of[TASK_STACK] == measured->of[TASK_STACK]) &&
	    task_has(probe, self.task, &described, TASK_PID, &self.host_tid, sizeof(self.host_tid)) &&
	    task_has(probe, self.task, &described, TASK_COMM, name, strlen(name) + 1))
		return 0;

	failure_set(failure, -EINVAL, "%s does not describe the running kernel", path);
	failure_advise(failure, "Leave out --btf, or make the file from the kernel that `uname -r` names.");
	return -EINVAL;
}

static int write_btf(const struct offsets *offsets, struct kernel_types *types, struct failure *failure)
{
	int fd = offsets_write_btf(offsets, kernel_word_size());

	if (fd < 0)
		return failure_set(failure, fd, "cannot describe the kernel's structs: %m");
	types->btf_fd = fd;
	snprintf(types->btf_path, sizeof(types->btf_path), "/proc/self/fd/%d", fd);
	return 0;
}

int kernel_types_find(const char *btf_path, bool own_btf, struct kernel_types *ret, struct failure *failure)
{
	_cleanup_(probe_freep) struct probe *probe = NULL;
	struct kernel_types types = {};
	struct offsets offsets = {};
	int r = probe_new(&probe, failure) ?: find_registers(probe, &offsets, failure);

	if (r == 0 && btf_path)
		r = check_file(probe, btf_path, &offsets, failure);
	else if (r == 0 && !own_btf)
		r = learn_members(probe, &offsets, failure) ?: write_btf(&offsets, &types, failure);
	if (r < 0)
		return r;

	types.measured = offsets;
	*ret = types;
	return 0;
}

int kernel_types_excerpt(struct kernel_types *types, struct failure *failure)
{
	struct offsets offsets;

	return offsets_read_file(KERNEL_BTF, &offsets, failure) ?: write_btf(&offsets, types, failure);
}

void kernel_types_clear(struct kernel_types *types)
{
	if (types->btf_path[0])
		close(types->btf_fd);
	*types = (struct kernel_types){};
}
