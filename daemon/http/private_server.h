/*
 * A server for the browser of whoever started it. It listens on loopback, where other users and any web page can reach
 * it too. So every path starts with a random token, and a Host header that does not name loopback is refused.
 */
#pragma once

#include "base/failure.h"
#include "daemon/http/exchange.h"

struct route {
	const char *name; /* what follows the token and its slash */
	const char *content_type;
	/*
	 * Runs in the connection's thread, but never twice at once. -EINVAL is a bad request, and any other failure
	 * is the server's.
	 */
	int (*answer)(void *context, struct MHD_Connection *request, struct buffer *body,
		      struct failure *failure);
};

struct private_server;

/* Serves at once, in threads of its own, which inherit the signal mask. A route without a name ends the list. */
int private_server_new(unsigned port, const struct route *routes, void *context, struct private_server **ret,
		       struct failure *failure);
/* Waits for the answers that are being made. */
void private_server_free(struct private_server *server);
DEFINE_CLEANUP(struct private_server *, private_server_free)

/* "http://127.0.0.1:PORT/TOKEN/" */
const char *private_server_url(const struct private_server *server);
