/*
 * push BACKEND URL SPOOL <PROFILE
 *
 * Hands the exporter one profile that a test has written out, for sizes and contents that no target would
 * give exactly. It then stops the exporter, and prints the backend's counters as JSON. PROFILE is JSON too:
 *
 *   {"mode": 0, "period": N,
 *    "processes": [{"labels": {...}, "sample_labels": {...}, "samples": [[NANOSECONDS, "root", ..., "leaf"]]}]}
 *
 * With "stored": true, the profile is first written as pprof, read back and merged, as the history's are.
 */
#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "daemon/export/exporter.h"
#include "daemon/runtime/log.h"
#include "format/pprof.h"
#include "profile/merge.h"

#define MAX_LABELS 64

static void check(int r)
{
	if (r < 0) {
		log_error("%s", strerror(-r));
		exit(EXIT_FAILURE);
	}
}

static void add_sample(struct profile *profile, uint32_t process, struct labels labels, const cJSON *items)
{
	static uint32_t frames[PROFILE_MAX_DEPTH];
	struct sample sample = {
		.process = process, .labels = labels, .frames = frames, .value = (uint64_t)items->valuedouble
	};

	for (const cJSON *name = items->next; name && sample.depth < PROFILE_MAX_DEPTH; name = name->next) {
		struct frame frame = {
			.kind = FRAME_PYTHON, .name = name->valuestring, .file = "/app.py", .line = 7
		};

		check(profile_add_frame(profile, &frame, &frames[sample.depth++]));
	}
	check(profile_add_sample(profile, &sample));
}

static struct labels read_labels(const cJSON *object, struct label room[MAX_LABELS])
{
	const cJSON *item;
	size_t count = 0;

	cJSON_ArrayForEach(item, object)
		if (count < MAX_LABELS)
			room[count++] = (struct label){ item->string, item->valuestring, item->valueint };
	return (struct labels){ room, count };
}

static void add_process(struct profile *profile, const cJSON *description)
{
	struct label process_room[MAX_LABELS], sample_room[MAX_LABELS];
	const struct profile_process process = {
		.pid = (pid_t)profile_process_count(profile) + 1,
		.labels = read_labels(cJSON_GetObjectItem(description, "labels"), process_room),
	};
	struct labels labels = read_labels(cJSON_GetObjectItem(description, "sample_labels"), sample_room);
	const cJSON *item;
	uint32_t id;

	check(profile_add_process(profile, &process, &id));
	cJSON_ArrayForEach(item, cJSON_GetObjectItem(description, "samples"))
		add_sample(profile, id, labels, item->child);
}

static struct profile *store_and_merge(struct profile *profile)
{
	_cleanup_(profile_freep) struct profile *read = NULL;
	_cleanup_(buffer_clear) struct buffer file = {};
	struct profile *sum = NULL;

	check(pprof_encode(profile, NULL, NULL, &file));
	check(pprof_read(file.data, file.size, &read));
	check(profile_accumulate(&sum, read, NULL));
	profile_free(profile);
	return sum;
}

static struct profile *read_profile(void)
{
	_cleanup_(buffer_clear) struct buffer text = {};
	_cleanup_(cJSON_Deletep) cJSON *root = NULL;
	struct profile_info info = { .start = clock_now(CLOCK_REALTIME) - NS_PER_SECOND,
				     .duration = NS_PER_SECOND };
	struct profile *profile;
	const cJSON *process;

	check(file_read(AT_FDCWD, "/dev/stdin", INT32_MAX, &text));
	root = cJSON_Parse(buffer_text(&text));
	check(root ? 0 : -EBADMSG);

	info.type = &profile_types[(int)cJSON_GetNumberValue(cJSON_GetObjectItem(root, "mode"))];
	info.period = (uint64_t)cJSON_GetNumberValue(cJSON_GetObjectItem(root, "period"));
	check(profile_new(&info, &profile));
	cJSON_ArrayForEach(process, cJSON_GetObjectItem(root, "processes"))
		add_process(profile, process);
	return cJSON_IsTrue(cJSON_GetObjectItem(root, "stored")) ? store_and_merge(profile) : profile;
}

int main(int argc, char **argv)
{
	_cleanup_(exporter_freep) struct exporter *exporter = NULL;
	_cleanup_(profile_freep) struct profile *profile = NULL;
	struct exporter_options options = {};
	struct exporter_counters counters;
	enum backend_kind kind = 0;
	struct failure failure;

	check(argc == 4 ? 0 : -EINVAL);
	while (kind < BACKEND_KINDS - 1 && strcmp(backend_name(kind), argv[1]) != 0)
		kind++;
	options.backends[kind].url = argv[2];
	options.spool_directory = argv[3];

	if (exporter_new(&options, &exporter, &failure) < 0)
		return log_failure(&failure);
	profile = read_profile();
	exporter_submit(exporter, &profile, 1);
	exporter_stop(exporter, 150 * NS_PER_SECOND);

	exporter_counters(exporter, &counters);
	printf("{\"sent\": %" PRIu64 ", \"waiting\": %" PRIu64 ", \"refused\": %" PRIu64 "}\n",
	       counters.backends[kind].uploads_sent, counters.backends[kind].spool_uploads,
	       counters.backends[kind].dropped[DROP_refused]);
	return EXIT_SUCCESS;
}
