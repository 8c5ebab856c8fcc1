#include "daemon/export/series.h"

#include <string.h>

#include "base/buffer.h"
#include "base/intern.h"
#include "base/text.h"
#include "daemon/runtime/words.h"
#include "profile/merge.h"

#define MAX_KEY_SIZE 1024
#define MAX_VALUE_SIZE 2048
#define NO_SERIES 0

/* A series is known by its labels, sorted and spelled "KEY\0VALUE\0...". */
struct grouping {
	struct intern identities;
	uint32_t *series_of_process; /* an identity's number plus one, or NO_SERIES */
	uint32_t wanted;
};

/* What every backend accepts as a label's name and does not reserve. */
static bool is_portable_key(const char *key)
{
	size_t size = strspn(key, WORD_LETTERS WORD_DIGITS "_");

	return size > 0 && size <= MAX_KEY_SIZE && !key[size] && !strchr(WORD_DIGITS, key[0]) &&
	       !text_starts_with(key, "__");
}

static void add_label(struct series *series, const char *key, const char *value)
{
	for (size_t i = 0; i < series->label_count; i++)
		if (strcmp(series->labels[i].key, key) == 0)
			return;
	series->labels[series->label_count++] = (struct label){ key, value };
}

static int compare_keys(const void *left, const void *right)
{
	return strcmp(((const struct label *)left)->key, ((const struct label *)right)->key);
}

static void spell_identity(const struct profile_process *process, bool per_process, struct buffer *out)
{
	const char *service = profile_process_label(process, "service_name");
	struct series series = {};
	char pid[16];

	add_label(&series, "service_name", service && service[0] ? service : "unknown_service");
	for (size_t i = 0; i < process->label_count && series.label_count < SERIES_MAX_LABELS; i++) {
		const struct label *label = &process->labels[i];

		if (is_portable_key(label->key) && strcmp(label->key, "pid") != 0 && label->value[0])
			add_label(&series, label->key, label->value);
	}
	if (per_process) {
		snprintf(pid, sizeof(pid), "%d", process->pid);
		add_label(&series, "pid", pid);
	}
	qsort(series.labels, series.label_count, sizeof(*series.labels), compare_keys);

	for (size_t i = 0; i < series.label_count; i++) {
		const struct label *label = &series.labels[i];

		buffer_append(out, label->key, strlen(label->key) + 1);
		buffer_append(out, label->value, text_prefix_size(label->value, MAX_VALUE_SIZE));
		buffer_append(out, "", 1);
	}
}

static void read_identity(const char *identity, size_t size, struct series *series)
{
	for (const char *key = identity; key < identity + size;) {
		const char *value = key + strlen(key) + 1;

		add_label(series, key, value);
		key = value + strlen(value) + 1;
	}
}

static int find_series(struct grouping *grouping, const struct profile_process *process, bool per_process,
		       uint32_t *ret_id)
{
	static const char overflow[] = "service_name\0" SERIES_OVERFLOW_NAME;
	_cleanup_(buffer_clear) struct buffer identity = {};

	spell_identity(process, per_process, &identity);
	if (buffer_status(&identity) < 0)
		return -ENOMEM;

	if (intern_find(&grouping->identities, identity.data, identity.size, ret_id))
		return 0;
	if (intern_count(&grouping->identities) >= SERIES_MAX)
		return intern_add(&grouping->identities, overflow, sizeof(overflow), ret_id);
	return intern_add(&grouping->identities, identity.data, identity.size, ret_id);
}

static int group_processes(struct grouping *grouping, const struct profile *profile, bool per_process)
{
	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		uint32_t process = profile_sample_process(profile, i);
		uint32_t id;
		int r;

		if (grouping->series_of_process[process] != NO_SERIES)
			continue;
		r = find_series(grouping, profile_process(profile, process), per_process, &id);
		if (r < 0)
			return r;
		grouping->series_of_process[process] = id + 1;
	}
	return 0;
}

static bool pick_wanted(void *context, uint32_t id, struct profile_process *process)
{
	const struct grouping *grouping = context;

	*process = (struct profile_process){};
	return grouping->series_of_process[id] == grouping->wanted;
}

int series_for_each(const struct profile *profile, bool per_process,
		    void (*visit)(void *context, const struct series *series), void *context)
{
	_cleanup_free_ uint32_t *series_of_process =
		calloc(profile_process_count(profile) + 1, sizeof(uint32_t));
	struct grouping grouping = { .series_of_process = series_of_process };
	struct profile_filter filter = { .pick = pick_wanted, .context = &grouping };
	int r = series_of_process ? group_processes(&grouping, profile, per_process) : -ENOMEM;

	for (uint32_t id = 0; r >= 0 && id < intern_count(&grouping.identities); id++) {
		_cleanup_(profile_freep) struct profile *part = NULL;
		struct series series = {};

		grouping.wanted = id + 1;
		r = profile_copy(profile, &filter, &part);
		if (r < 0)
			break;

		series.profile = part;
		read_identity(intern_key(&grouping.identities, id), intern_key_size(&grouping.identities, id),
			      &series);
		visit(context, &series);
	}
	intern_clear(&grouping.identities);
	return MIN(r, 0);
}
