/*
 * What the programs must be told about the running kernel's structs: from its BTF, from a file, or from watching it.
 *
 * Raspberry Pi OS, Jetson Linux and others ship no BTF. There, a probe reads the task_struct of four threads of our own, and
 * each member is the one place that has the right value in all four. Nothing is guessed: if a member has no such place or
 * several, pyperfd does not start. The result is written as BTF, so the programs are the same on every kernel.
 */
#pragma once

#include "base/failure.h"
#include "kernel/offsets/members.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

/* Whether the kernel has BTF of its own that libbpf understands: a newer kernel's may be beyond it. This parses it all. */
bool kernel_btf_is_usable(void);

/* Learns every offset, whether or not there is BTF. It takes a child process and a few milliseconds. */
int offsets_learn(struct offsets *ret, struct failure *failure);

/* Reads a file of BTF, and explains why if it cannot. */
int offsets_read_file(const char *path, struct offsets *ret, struct failure *failure);

struct kernel_types {
	struct offsets measured; /* the place of the registers, and without BTF all the rest */
	char btf_path[32]; /* of the BTF that was learned or excerpted; empty if there was no need */
	int btf_fd;
};

/*
 * `btf_path` is the user's file or NULL. A file that describes another kernel is refused. Without one, the members are learned
 * unless the kernel's `own_btf` is to be used.
 */
int kernel_types_find(const char *btf_path, bool own_btf, struct kernel_types *ret, struct failure *failure);
/*
 * Sets `btf_path` to those members of the kernel's own BTF that could have been learned. Given all of it, libbpf
 * searches its hundred thousand types once for each struct.
 */
int kernel_types_excerpt(struct kernel_types *types, struct failure *failure);
/* Suits _cleanup_(), from zero too. */
void kernel_types_clear(struct kernel_types *types);
