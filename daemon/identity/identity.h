/* Works out who a process is, with no configuration. It reads a few small files and waits for nothing. */
#pragma once

#include "base/buffer.h"
#include "daemon/identity/container.h"
#include "daemon/identity/labels.h"
#include "profiler/profiler.h"

/* The labels that a process gets where the host shows them. */
#define IDENTITY_LABELS "service_name host python_version systemd_unit container_id container pod namespace"
/* What process rules can see besides. It leaves the host only if a rule copies it into a label. */
#define IDENTITY_FACTS "application name executable cgroup uid command_line"

/* A zeroed one is empty. */
struct identity {
	struct label_list labels;
	struct label_list facts;
};

/* Suits _cleanup_(). */
void identity_clear(struct identity *identity);

/* What is remembered between processes. A zeroed one is ready. */
struct identifier {
	struct container_cache containers;
	struct intern applications; /* the names given out since `applications_since` */
	uint64_t applications_since;
};

/* A process that has gone keeps what the profiler saw of it. */
void identify(struct identifier *identifier, const struct candidate *candidate, struct identity *ret);
void identifier_clear(struct identifier *identifier);
