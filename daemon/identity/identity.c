#include "daemon/identity/identity.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/procfs.h"
#include "daemon/identity/application.h"

#define MAX_COMMAND_LINE 8192
#define MAX_PROC_TEXT 16384
#define MAX_ANCESTORS 4

/* Scripts with made-up names, such as tmpx81k.py, would otherwise start a series each. */
#define MAX_APPLICATIONS 256
#define APPLICATIONS_WINDOW (3600 * NS_PER_SECOND)
#define OTHER_APPLICATION "other"

static void read_command_line(pid_t pid, struct buffer *line)
{
	buffer_truncate(line, 0);
	if (procfs_read(pid, "cmdline", MAX_COMMAND_LINE, line) < 0)
		buffer_truncate(line, 0);
}

static const char *name_application(const struct candidate *candidate, const struct buffer *line, char *name)
{
	_cleanup_(buffer_clear) struct buffer parent_line = { 0 };
	enum application_result result = application_name(buffer_text(line), line->size, name);
	pid_t pid = candidate->pid;

	for (int i = 0; i < MAX_ANCESTORS && result == APPLICATION_WORKER; i++) {
		pid = (pid_t)procfs_number(pid, "status", "PPid");
		if (pid <= 0)
			break;
		read_command_line(pid, &parent_line);
		result = application_name(buffer_text(&parent_line), parent_line.size, name);
	}

	if (result == APPLICATION_NAMED)
		return name;
	return candidate->name && candidate->name[0] ? candidate->name : "python";
}

static void gather_facts(const struct candidate *candidate, struct label_list *facts)
{
	_cleanup_(buffer_clear) struct buffer line = { 0 };
	long long uid = procfs_number(candidate->pid, "status", "Uid");
	char text[APPLICATION_NAME_SIZE];

	read_command_line(candidate->pid, &line);
	labels_set(facts, "application", name_application(candidate, &line, text));

	for (size_t i = 0; i + 1 < line.size; i++)
		if (line.data[i] == '\0')
			line.data[i] = ' ';
	labels_set(facts, "command_line", buffer_text(&line));

	snprintf(text, sizeof(text), "%lld", uid);
	labels_set(facts, "uid", uid < 0 ? NULL : text);
	labels_set(facts, "name", candidate->name);
	labels_set(facts, "executable", candidate->executable);
}

static const char *bound_application(struct identifier *identifier, const char *name)
{
	struct intern *seen = &identifier->applications;
	uint64_t now = clock_now(CLOCK_MONOTONIC);
	uint32_t id;

	if (intern_count(seen) == 0 || now - identifier->applications_since > APPLICATIONS_WINDOW) {
		intern_clear(seen);
		identifier->applications_since = now;
	}
	if (intern_find(seen, name, strlen(name), &id))
		return name;
	if (intern_count(seen) < MAX_APPLICATIONS && intern_add_text(seen, name, &id) >= 0)
		return name;
	return OTHER_APPLICATION;
}

void identity_clear(struct identity *identity)
{
	label_list_clear(&identity->labels);
	label_list_clear(&identity->facts);
}

void identify(struct identifier *identifier, const struct candidate *candidate, struct identity *ret)
{
	_cleanup_(buffer_clear) struct buffer cgroups = { 0 };
	struct label_list *labels = &ret->labels;
	struct placement placement;
	struct container container;
	struct utsname host;
	const char *service;

	identity_clear(ret);

	if (procfs_read(candidate->pid, "cgroup", MAX_PROC_TEXT, &cgroups) < 0)
		buffer_truncate(&cgroups, 0);
	placement_parse(buffer_text(&cgroups), &placement);
	container_describe(&identifier->containers, &placement, candidate->pid, &container);
	gather_facts(candidate, &ret->facts);
	labels_set(&ret->facts, "cgroup", placement.cgroup);

	service = placement.service[0] ? placement.service : container.name;
	if (!service[0])
		service = bound_application(identifier, labels_text(ret->facts.view, "application"));

	labels_set(labels, "service_name", service);
	labels_set(labels, "host", uname(&host) == 0 ? host.nodename : NULL);
	labels_set(labels, "python_version", candidate->python_version);
	labels_set(labels, "systemd_unit", placement.unit);
	labels_set(labels, "container_id", placement.container_id);
	labels_set(labels, "container", container.name);
	labels_set(labels, "pod", container.pod);
	labels_set(labels, "namespace", container.namespace);
}

void identifier_clear(struct identifier *identifier)
{
	container_cache_clear(&identifier->containers);
	intern_clear(&identifier->applications);
}
