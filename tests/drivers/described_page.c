/* described_page <JSON: writes the page of the profile that tests/e2e/viewers/described.py has described. */
#include <string.h>

#include "base/json.h"
#include "format/format.h"
#include "tests/unit/sample_profiles.h"

#define MOST_LABELS 8

static const cJSON *member(const cJSON *object, const char *key)
{
	return cJSON_GetObjectItem(object, key);
}

static const char *text_of(const cJSON *object, const char *key)
{
	return cJSON_GetStringValue(member(object, key));
}

static uint64_t number_of(const cJSON *object, const char *key)
{
	return member(object, key) ? (uint64_t)member(object, key)->valuedouble : 0;
}

static struct labels read_labels(const cJSON *object, struct label *room)
{
	const cJSON *label;
	size_t count = 0;

	cJSON_ArrayForEach(label, object) {
		assert(count < MOST_LABELS);
		room[count++] =
			(struct label){ label->string, label->valuestring, (uint64_t)label->valuedouble };
	}
	return (struct labels){ room, count };
}

static void read_slices(struct profile *profile, const cJSON *sample)
{
	struct timeline *timeline = profile_edit_timeline(profile);
	struct timeline_thread thread = { (pid_t)number_of(sample, "tid"), text_of(sample, "thread") };
	struct slice slice = { .sample = profile_latest_sample(profile),
			       .length = number_of(sample, "value") };

	timeline->resolution = TIMELINE_FINEST;
	timeline->ordered = true;
	slice.start = profile_info(profile)->start + number_of(sample, "at");
	slice.value = slice.length;
	if (timeline_add_thread(timeline, thread, &slice.thread) < 0 || timeline_add(timeline, slice) < 0)
		abort();
}

static void read_sample(struct profile *profile, const cJSON *described)
{
	struct label of_process[MOST_LABELS], of_sample[MOST_LABELS];
	uint32_t frames[PROFILE_MAX_DEPTH];
	struct sample sample = { .frames = frames, .value = number_of(described, "value") };
	const cJSON *frame;

	sample.labels = read_labels(member(described, "labels"), of_sample);
	sample.process = add_process(
		profile,
		(struct profile_process){ (pid_t)number_of(described, "pid"), text_of(described, "process"),
					  read_labels(member(described, "process_labels"), of_process) });
	cJSON_ArrayForEach(frame, member(described, "stack"))
		frames[sample.depth++] =
			add_frame(profile, (struct frame){ .kind = number_of(frame, "kind"),
							   .name = text_of(frame, "name"),
							   .module = text_of(frame, "module"),
							   .file = text_of(frame, "file"),
							   .line = number_of(frame, "line") });
	add_sample(profile, sample);
	if (member(described, "at"))
		read_slices(profile, described);
}

/* A unit stands for another producer's file, which has no start. */
static struct profile *read_profile(const cJSON *described)
{
	static struct profile_type foreign = { .name = "things", .title = "things" };
	struct profile_info info = { &foreign, .period = 1,
				     .gil_only = cJSON_IsTrue(member(described, "gil")),
				     .thinned = cJSON_IsTrue(member(described, "thinned")) };
	struct profile *profile;
	const cJSON *sample;

	foreign.value = (struct value_type){ foreign.name, text_of(described, "unit") };
	if (!foreign.value.unit) {
		info.type = profile_type_by_name(text_of(described, "mode"));
		info.period = SAMPLE_PERIOD;
		info.start = SAMPLE_START;
		info.duration = number_of(described, "duration");
	}
	if (profile_new(&info, &profile) < 0)
		abort();
	cJSON_ArrayForEach(sample, member(described, "samples"))
		read_sample(profile, sample);
	return profile;
}

int main(void)
{
	_cleanup_(profile_freep) struct profile *profile = NULL, *before = NULL;
	_cleanup_(array_clear) source_line_list sources = {};
	_cleanup_(cJSON_Deletep) cJSON *root = NULL;
	_cleanup_free_ char *text = NULL;
	const cJSON *line;
	size_t size = 0;

	if (getline(&text, &size, stdin) < 0 || !(root = cJSON_Parse(text)))
		return 2;

	profile = read_profile(root);
	before = member(root, "before") ? read_profile(member(root, "before")) : NULL;
	cJSON_ArrayForEach(line, member(root, "sources"))
		if (array_push(&sources, (struct source_line){ text_of(line, "file"), number_of(line, "line"),
							       text_of(line, "text") }) < 0)
			return 1;
	return html_write(profile, &(struct format_extras){ .sources = &sources, .before = before }, stdout) <
	       0;
}
