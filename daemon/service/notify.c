#include "daemon/service/notify.h"

#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"

void notify(const char *format, ...)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const char *path = getenv("NOTIFY_SOCKET");
	_cleanup_close_ int fd = -1;
	char message[1024];
	va_list arguments;

	if (!path || (path[0] != '/' && path[0] != '@') || strlen(path) >= sizeof(address.sun_path))
		return;
	memcpy(address.sun_path, path, strlen(path));
	if (path[0] == '@')
		address.sun_path[0] = '\0';

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);

	fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd >= 0)
		sendto(fd, message, strlen(message), MSG_DONTWAIT | MSG_NOSIGNAL, (struct sockaddr *)&address,
		       offsetof(struct sockaddr_un, sun_path) + strlen(path));
}

uint64_t notify_watchdog_period(void)
{
	const char *timeout = getenv("WATCHDOG_USEC"), *pid = getenv("WATCHDOG_PID");

	if (!timeout || (pid && strtol(pid, NULL, 10) != getpid()))
		return 0;
	/* Half the timeout is what sd_watchdog_enabled(3) recommends. */
	return strtoull(timeout, NULL, 10) * NS_PER_US / 2;
}
