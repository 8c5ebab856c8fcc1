#include "daemon/http/listen.h"

#include <netdb.h>
#include <string.h>

#include "daemon/log.h"

#define BACKLOG 128

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

/* Splits `text` in place. */
static bool split_address(char *text, const char **ret_host, const char **ret_port)
{
	char *colon = strrchr(text, ':');
	size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;

	/* getaddrinfo() would take a larger port modulo 65536. */
	if (digits == 0 || colon[1 + digits] || strtoul(colon + 1, NULL, 10) > UINT16_MAX)
		return false;

	*colon = '\0';
	if (text[0] == '[' && colon[-1] == ']') {
		colon[-1] = '\0';
		text++;
	} else if (strchr(text, ':')) {
		return false;
	}
	*ret_host = text;
	*ret_port = colon + 1;
	return true;
}

static int open_socket(const struct addrinfo *address)
{
	_cleanup_close_ int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -errno;

	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	if (address->ai_family == AF_INET6)
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int));
	if (bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, BACKLOG) < 0)
		return -errno;
	return TAKE_FD(fd);
}

static int open_host(const char *host, const char *port, const char *address, struct failure *failure)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	_cleanup_(freeaddrinfop) struct addrinfo *found = NULL;
	int r = getaddrinfo(host, port, &hints, &found);

	if (r != 0)
		return failure_set(failure, -EINVAL, "cannot listen on %s: %s", address, gai_strerror(r));

	r = open_socket(found);
	return r < 0 ? failure_set(failure, r, "cannot listen on %s: %m", address) : r;
}

/* Port 0 leaves the choice to the kernel, so the socket is asked. */
static void log_address(int fd)
{
	struct sockaddr_storage bound = {};
	socklen_t size = sizeof(bound);
	char host[NI_MAXHOST], port[NI_MAXSERV];

	if (getsockname(fd, (struct sockaddr *)&bound, &size) < 0 ||
	    getnameinfo((struct sockaddr *)&bound, size, host, sizeof(host), port, sizeof(port),
			NI_NUMERICHOST | NI_NUMERICSERV) != 0)
		return;

	if (bound.ss_family == AF_INET6)
		log_info("listening on http://[%s]:%s", host, port);
	else
		log_info("listening on http://%s:%s", host, port);
}

int listen_on(const char *address, struct failure *failure)
{
	_cleanup_free_ char *copy = strdup(address);
	const char *host, *port;
	int fd;

	if (!copy)
		return failure_set(failure, -ENOMEM, "cannot listen on %s: %m", address);
	if (!split_address(copy, &host, &port)) {
		failure_set(failure, -EINVAL, "cannot listen on %s: it is not ADDRESS:PORT", address);
		failure_advise(failure, "Write it as 127.0.0.1:7071 or [::1]:7071.");
		return -EINVAL;
	}

	fd = open_host(host[0] ? host : "::", port, address, failure);
	if (fd == -EAFNOSUPPORT && !host[0])
		fd = open_host("0.0.0.0", port, address, failure);
	if (fd >= 0)
		log_address(fd);
	return fd;
}
