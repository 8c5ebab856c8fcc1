#include "daemon/identity/placement.h"

#include <string.h>

#include "base/text.h"
#include "daemon/runtime/words.h"

#define HEX_DIGITS "0123456789abcdef"
#define CONTAINER_ID_LENGTH 64

static const char launchers[] =
	"anacron atd containerd cron crond crio docker getty k0scontroller k0sworker k3s "
	"k3s-agent kubelet rc-local rke2-agent rke2-server serial-getty slurmd ssh sshd supervisor "
	"supervisord user";

/* "ID" with the cgroupfs driver; "docker-ID.scope", "cri-containerd-ID.scope" and the like with systemd's. */
static void find_container(const char *name, struct placement *placement)
{
	const char *id = name + strlen(name);

	while (id > name && id[-1] != '-' && id[-1] != ':')
		id--;
	if (strspn(id, HEX_DIGITS) != CONTAINER_ID_LENGTH || strstr(name, "conmon"))
		return;

	memcpy(placement->container_id, id, CONTAINER_ID_LENGTH);
	/*
	 * The unit of a container's runtime says nothing about the container. Whatever it is called, only such a
	 * unit has pods below it, or groups named "SLICE:RUNTIME:ID".
	 */
	if (!placement->service[0] || placement->pod_uid[0] || strchr(name, ':'))
		placement->unit[0] = placement->service[0] = '\0';
}

/* "podUID", or "kubepods-burstable-podUID.slice" with '_' for '-'. A static pod's UID has no dashes. */
static void find_pod(const char *name, struct placement *placement)
{
	for (const char *uid = name; (uid = strstr(uid, "pod"));) {
		size_t length;

		uid += strlen("pod");
		length = strspn(uid, HEX_DIGITS "-_");
		if (length != 32 && length != 36)
			continue;

		for (size_t i = 0; i < length; i++)
			placement->pod_uid[i] = (char)(uid[i] == '_' ? '-' : uid[i]);
		placement->pod_uid[length] = '\0';
		return;
	}
}

static void find_unit(const char *name, struct placement *placement)
{
	const char *suffix = strrchr(name, '.');
	int length;

	if (!suffix || strcmp(suffix, ".service") != 0)
		return;

	placement->unit[0] = placement->service[0] = '\0';
	/* systemd-run makes up a new name each time. */
	if (text_starts_with(name, "run-") && strpbrk(name, WORD_DIGITS))
		return;

	length = (int)MIN(strcspn(name, "@"), (size_t)(suffix - name));
	snprintf(placement->unit, sizeof(placement->unit), "%.*s%s.service", length, name,
		 name[length] == '@' ? "@" : "");
	if (!words_contain(launchers, name, length))
		snprintf(placement->service, sizeof(placement->service), "%.*s", length, name);
}

/* The path in systemd's v1 hierarchy, else the v2 one, else any: the first of these that is not the root. */
static const char *choose_path(const char *text)
{
	const char *best = "/";
	int best_rank = 0;

	while (*text) {
		const char *end = strchrnul(text, '\n'), *path = memmem(text, end - text, ":/", 2);
		int rank = 2;

		if (!path)
			rank = 0;
		else if (path + 2 == end)
			rank = 1;
		else if (memmem(text, path - text, ":name=systemd", strlen(":name=systemd")))
			rank = 4;
		else if (text_starts_with(text, "0::"))
			rank = 3;

		if (rank > best_rank) {
			best = path + 1;
			best_rank = rank;
		}
		text = *end ? end + 1 : end;
	}
	return best;
}

void placement_parse(const char *text, struct placement *ret)
{
	const char *path = choose_path(text), *end = strchrnul(path, '\n');

	*ret = (struct placement){ 0 };
	memcpy(ret->cgroup, path, MIN((size_t)(end - path), sizeof(ret->cgroup) - 1));

	while (path < end) {
		size_t length = strcspn(++path, "/\n");
		char name[256] = "";

		memcpy(name, path, MIN(length, sizeof(name) - 1));
		find_unit(name, ret);
		find_pod(name, ret);
		find_container(name, ret);
		path += length;
	}
}
