#include "kernel/host.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/text.h"

/* For one interpreter, the naming helper, a file of /proc and the output. */
#define MIN_SPARE_FILES 12
#define LOCKDOWN_FILE "/sys/kernel/security/lockdown"
#define VERSION(major, minor, patch) ((uint32_t)(major) << 24 | (minor) << 16 | (patch))

static bool read_line(const char *path, char *line, int size)
{
	_cleanup_(fclosep) FILE *file = fopen(path, "re");

	return file && fgets(line, size, file);
}

static uint32_t parse_version(const char *text)
{
	uint32_t parts[3] = {};

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		char *end;

		parts[i] = strtoul(text, &end, 10);
		if (*end != '.')
			break;
		text = end + 1;
	}
	return VERSION(parts[0], parts[1], MIN(parts[2], 0xffffU));
}

/* Debian and Ubuntu keep the patch level out of the release: Debian's "6.1.0-9" is 6.1.27. */
uint32_t host_kernel_version(void)
{
	const char *upstream = NULL;
	struct utsname names;
	char signature[128];
	uint32_t version;

	uname(&names);
	version = parse_version(names.release);

	if (strstr(names.version, "Debian "))
		upstream = strstr(names.version, "Debian ") + strlen("Debian ");
	else if (read_line("/proc/version_signature", signature, sizeof(signature)))
		upstream = strrchr(signature, ' ');
	if (!upstream)
		return version;

	upstream += text_starts_with(upstream, "1:") ? 2 : 0; /* Raspberry Pi OS's epoch */
	return parse_version(upstream) >> 16 == version >> 16 ? parse_version(upstream) : version;
}

int host_check_kernel(bool ignore_lockup, struct failure *failure)
{
	uint32_t version = host_kernel_version();
	unsigned major = version >> 24, minor = version >> 16 & 0xff, patch = version & 0xffff;

	if (version < VERSION(5, 10, 0)) {
		failure_set(failure, -ENOSYS, "Linux %u.%u is too old", major, minor);
		failure_advise(failure, "pyperfd needs Linux 5.10 or later.");
		return -ENOSYS;
	}

	/* Hardened usercopy takes a lock that the interrupted code may hold, until commit d319f344561d. */
	if (!ignore_lockup && ((version >= VERSION(5, 19, 0) && version <= VERSION(6, 1, 35)) ||
			       (version >= VERSION(6, 2, 0) && version <= VERSION(6, 3, 9)))) {
		failure_set(failure, -EOPNOTSUPP, "Linux %u.%u.%u can lock up when BPF reads user memory",
			    major, minor, patch);
		failure_advise(failure,
			       "Upgrade to 6.1.36, 6.3.10 or later. If this kernel has the fix (commit "
			       "d319f344561d) or no hardened usercopy, pass --ignore-kernel-bug.");
		return -EOPNOTSUPP;
	}
	return 0;
}

static bool holds_btf(const char *path)
{
	libbpf_print_fn_t print = libbpf_set_print(NULL);
	struct btf *btf = btf__parse(path, NULL);
	bool parsed = btf;

	btf__free(btf);
	libbpf_set_print(print);
	return parsed;
}

int host_check_btf(const char *path, struct failure *failure)
{
	int r;

	if (!path && access(KERNEL_BTF, R_OK) < 0)
		r = failure_set(failure, -ENOENT, "this kernel has no BTF: " KERNEL_BTF " is missing");
	else if (path && access(path, R_OK) < 0)
		r = failure_set(failure, -errno, "cannot read the BTF file %s: %m", path);
	else if (path && !holds_btf(path))
		r = failure_set(failure, -EINVAL, "%s holds no BTF", path);
	else
		return 0;

	failure_advise(
		failure,
		"Use a kernel built with CONFIG_DEBUG_INFO_BTF, or pass --btf FILE. To make the file, "
		"install the kernel's debug package and run: pahole --btf_encode_detached=FILE vmlinux");
	return r;
}

bool host_has_capability(unsigned capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};

	return syscall(SYS_capget, &header, sets) == 0 &&
	       sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

/* Loads a program that calls the helper as one that reads memory, and never runs it. */
static int try_helper(enum bpf_func_id helper)
{
	const struct bpf_insn program[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_1, .src_reg = BPF_REG_10 },
		{ .code = BPF_ST | BPF_MEM | BPF_DW, .dst_reg = BPF_REG_10, .off = -8 },
		{ .code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_2, .imm = 8 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_3 },
		{ .code = BPF_JMP | BPF_CALL, .imm = (int32_t)helper },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	_cleanup_close_ int fd =
		bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", program, ARRAY_SIZE(program), NULL);

	return MIN(fd, 0);
}

/* A container has no securityfs. There it shows in the verifier, which then lets programs read user memory only. */
static bool is_locked_down(void)
{
	char modes[64];

	if (read_line(LOCKDOWN_FILE, modes, sizeof(modes)))
		return strstr(modes, "[confidentiality]");
	return try_helper(BPF_FUNC_probe_read_kernel) == -EINVAL && try_helper(BPF_FUNC_probe_read_user) == 0;
}

static int check_lockdown(struct failure *failure)
{
	if (!is_locked_down())
		return 0;

	failure_set(failure, -EPERM,
		    "cannot load BPF programs: kernel lockdown forbids them to read its memory");
	failure_advise(failure,
		       "Lockdown is at `confidentiality`, which only a reboot lifts. Boot with "
		       "lockdown=integrity; if Secure Boot imposes the stricter mode, turn that off.");
	return -EPERM;
}

int host_check_privileges(struct failure *failure)
{
	bool bpf = host_has_capability(CAP_BPF), perfmon = host_has_capability(CAP_PERFMON);

	if (host_has_capability(CAP_SYS_ADMIN) || (bpf && perfmon))
		return check_lockdown(failure);

	failure_set(failure, -EPERM, "cannot load BPF programs: permission denied");
	failure_advise(failure, "That needs CAP_BPF and CAP_PERFMON, and this process lacks %s. Run as root.",
		       bpf     ? "CAP_PERFMON" :
		       perfmon ? "CAP_BPF" :
				 "both");
	return -EPERM;
}

int host_check_procfs(struct failure *failure)
{
	char self[16] = "";

	if (readlink("/proc/self", self, sizeof(self) - 1) > 0 && strtol(self, NULL, 10) == getpid())
		return 0;

	failure_set(failure, -ENOENT, "/proc does not show this PID namespace");
	failure_advise(failure, "Mount a proc file system of its own there, as `unshare --mount-proc` does.");
	return -ENOENT;
}

uint64_t host_raise_file_limit(void)
{
	struct rlimit files = {};

	getrlimit(RLIMIT_NOFILE, &files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	getrlimit(RLIMIT_NOFILE, &files);
	return files.rlim_cur;
}

size_t host_count_open_files(void)
{
	_cleanup_(closedirp) DIR *directory = opendir("/proc/self/fd");
	const struct dirent *entry;
	size_t count = 0;

	if (!directory)
		return errno == EMFILE ? host_raise_file_limit() : 0;
	while ((entry = readdir(directory)))
		count += entry->d_name[0] != '.';
	return count - 1; /* the directory's own */
}

int host_check_spare_files(void)
{
	return host_count_open_files() + MIN_SPARE_FILES > host_raise_file_limit() ? -EMFILE : 0;
}

int host_explain_file_limit(int error, struct failure *failure)
{
	if (error == -EMFILE)
		failure_advise(failure, "The limit on open files is %" PRIu64 ". " FILE_LIMIT_REMEDY,
			       host_raise_file_limit());
	return error;
}

long host_sysctl(const char *name, long fallback)
{
	char path[128], value[32];

	snprintf(path, sizeof(path), "/proc/sys/%s", name);
	return read_line(path, value, sizeof(value)) ? strtol(value, NULL, 10) : fallback;
}
