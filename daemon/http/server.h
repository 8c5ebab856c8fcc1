/*
 * The --listen endpoint: /debug/pprof/profile, /metrics and /healthz. It runs in its caller's thread and
 * event loop, and calls back only from http_server_dispatch().
 */
#pragma once

#include "api/counters.h"
#include "base/failure.h"
#include "daemon/export/export_counters.h"
#include "profile/profile.h"

struct http_server_options {
	const char *address; /* "127.0.0.1:7071", "[::1]:7071", or ":7071" for every address */

	void *context;
	/*
	 * A scrape starts or ends: collect a profile now and pass it to http_server_feed() before returning.
	 * The caller still owes that profile to the interval that it belongs to.
	 */
	int (*cut)(void *context);
	void (*counters)(void *context, struct profiler_counters *profiler,
			 struct exporter_counters *exporter);
};

struct http_server;

/* Listens at once, and logs the address. Copies `options`. */
int http_server_new(const struct http_server_options *options, struct http_server **ret,
		    struct failure *failure);
void http_server_free(struct http_server *server);
DEFINE_CLEANUP(struct http_server *, http_server_free)

/* Call http_server_dispatch() whenever this descriptor is readable. It has its own timer. */
int http_server_fd(const struct http_server *server);
int http_server_dispatch(struct http_server *server);

/* Every profile that is collected, for whatever reason, must pass here. Free when no scrape is under way. */
void http_server_feed(struct http_server *server, const struct profile *profile);
