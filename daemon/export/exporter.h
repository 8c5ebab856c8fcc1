/*
 * Delivers profiles to backends. Encoding, the spool and the network all belong to a thread of the
 * exporter's own, so nothing here waits for a disk or a server, except exporter_stop().
 */
#pragma once

#include "base/clock.h"
#include "base/failure.h"
#include "profile/profile.h"

#define EXPORT_DEFAULT_SPOOL_BYTES (UINT64_C(64) << 20)
/* Pyroscope refuses anything older, by default. */
#define EXPORT_DEFAULT_SPOOL_AGE (3600 * NS_PER_SECOND)

/* The numbers are stored in spool files. */
enum backend_kind {
	BACKEND_PYROSCOPE,
	BACKEND_PARCA,
	BACKEND_OTLP,
	BACKEND_KINDS,
};

struct backend_options {
	const char *url; /* NULL if the backend is not used; the rest is optional */
	const char *credentials_file; /* one line: USER:PASSWORD, or a bearer token */
	const char *ca_file;
	const char *tenant;
};

struct exporter_options {
	struct backend_options backends[BACKEND_KINDS];
	const char *spool_directory; /* made if missing; its parent must exist */
	uint64_t spool_bytes; /* 0 for the default */
	uint64_t spool_age; /* 0 for the default */
	bool series_per_process; /* add a `pid` label */
};

/* X(name, description): totals since the start. An upload is one request: one series of one interval. */
#define EXPORT_COUNTERS(X)                                              \
	X(uploads_sent, "Uploads that the backend accepted")            \
	X(uploads_retried, "Attempts that failed and will be repeated") \
	X(bytes_sent, "Bytes of the uploads that the backend accepted")

/* X(name, description): why an upload was given up. */
#define EXPORT_DROP_REASONS(X)                                            \
	X(cap, "the spool is at its size limit")                          \
	X(age, "they are older than the spool's age limit")               \
	X(refused, "the backend refused them")                            \
	X(disk, "the spool cannot be written")                            \
	X(damaged, "their spool files are damaged or of another version") \
	X(overload, "profiles arrive faster than they can be encoded")

/* X(name, description): present values. */
#define EXPORT_GAUGES(X)                                      \
	X(spool_uploads, "Uploads that wait to be delivered") \
	X(spool_bytes, "Bytes of the uploads that wait to be delivered")

enum drop_reason {
#define ENUMERATOR(name, description) DROP_##name,
	EXPORT_DROP_REASONS(ENUMERATOR)
#undef ENUMERATOR
	DROP_REASONS,
};

struct backend_counters {
	bool used;
#define MEMBER(name, description) uint64_t name;
	EXPORT_COUNTERS(MEMBER)
	EXPORT_GAUGES(MEMBER)
#undef MEMBER
	uint64_t dropped[DROP_REASONS];
};

struct exporter_counters {
	struct backend_counters backends[BACKEND_KINDS];
};

struct exporter;

/* "pyroscope", "parca", "otlp". */
const char *backend_name(enum backend_kind kind);

/* Whether exporter_configure() would accept these URLs, files and tenants. It contacts nothing. */
int exporter_check(const struct exporter_options *options, struct failure *failure);

/* Copies `options`, and starts to send what the spool holds. Without a backend it starts no thread. */
int exporter_new(const struct exporter_options *options, struct exporter **ret, struct failure *failure);
void exporter_free(struct exporter *exporter);
DEFINE_CLEANUP(struct exporter *, exporter_free)

/* On failure the old options stay in force. The spool's directory cannot change. */
int exporter_configure(struct exporter *exporter, const struct exporter_options *options,
		       struct failure *failure);

/* Takes `profile` over, so call it after everything else that reads the profile. Drops are logged. */
void exporter_submit(struct exporter *exporter, struct profile *profile);

/* Spools what was submitted, and sends for at most `timeout` more. Only counters and free may follow. */
void exporter_stop(struct exporter *exporter, uint64_t timeout);

void exporter_counters(struct exporter *exporter, struct exporter_counters *ret);
