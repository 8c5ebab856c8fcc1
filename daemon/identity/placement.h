/* What a process's control group says about where it runs: its systemd unit, container and pod. */
#pragma once

#include "base/cleanup.h"

/* A string is empty when the control group does not tell. */
struct placement {
	char cgroup[512];
	char unit[256]; /* the innermost service, without its instance: "worker@.service" */
	char service[256]; /* "worker"; empty too for units that only launch other programs, such as cron */
	char container_id[65];
	char pod_uid[37];
};

/* `text` is /proc/PID/cgroup, of cgroup v1, v2 or both. */
void placement_parse(const char *text, struct placement *ret);
