/* Preloaded, it passes the kernel off as the one that $RELEASE and $BUILD describe. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

int uname(struct utsname *name)
{
	int r = (int)syscall(SYS_uname, name);

	snprintf(name->release, sizeof(name->release), "%s", getenv("RELEASE"));
	snprintf(name->version, sizeof(name->version), "%s", getenv("BUILD"));
	return r;
}
