/*
 * User space's half of bpf/announce.h. It says when to look again for a side-band record that has been
 * announced, and keeps the latest first sights until it is known what came of them. A zeroed one is empty.
 */
#pragma once

#include "kernel/kernel.h"

#define MAX_RECENT_SIGHTS 256
#define MAX_AWAITED 16

struct announcements {
	struct {
		pid_t pid;
		uint32_t sight;
	} sights[MAX_RECENT_SIGHTS];
	struct {
		pid_t pid;
		uint64_t since; /* 0 if nothing is awaited here */
	} awaited[MAX_AWAITED];
	size_t next_sight;
	bool has_forgotten; /* since the last announcements_next_look() */
};

/* Every record but samples and code objects passes here as it arrives. */
void announcements_note(struct announcements *announcements, struct kernel *kernel,
			const struct record *record);
/* Has the kernel announce again what it has lately seen this process run and load. */
void announcements_forget(struct announcements *announcements, struct kernel *kernel, pid_t pid);
/* When the records must next be read, though nothing wakes the profiler; or UINT64_MAX. */
uint64_t announcements_next_look(struct announcements *announcements, uint64_t now);
