#include "profile/type.h"

#include <pthread.h>
#include <string.h>

#include "base/intern.h"
#include "base/text.h"

#define MAX_IMPORTED_NAME 64

/* The names for backends are the only ones that Pyroscope files under process_cpu, wall, off_cpu and memory. */
const struct profile_type profile_types[] = {
	{
		.name = "cpu",
		.title = "CPU time",
		.value = { "cpu", "nanoseconds" },
		.over_time = COMBINE_SUM,
		.sources = SOURCE_BIT(SOURCE_TICK),
		.counted = true,
		.series_name = "process_cpu",
	},
	{
		.name = "wall",
		.title = "wall-clock time",
		.value = { "wall", "nanoseconds" },
		.over_time = COMBINE_SUM,
		.sources = SOURCE_BIT(SOURCE_TICK) | SOURCE_BIT(SOURCE_WAIT),
		.series_name = "wall",
	},
	{
		.name = "off-cpu",
		.title = "off-CPU time",
		.value = { "off_cpu", "nanoseconds" },
		.over_time = COMBINE_SUM,
		.sources = SOURCE_BIT(SOURCE_WAIT),
		.series_name = "off_cpu",
		.otlp_omits_period = true,
	},
	{
		.name = "stalls",
		.title = "event loop stalls",
		.value = { "stalls", "nanoseconds" },
		.over_time = COMBINE_SUM,
		.sources = SOURCE_BIT(SOURCE_STALL),
		.series_name = "stalls",
	},
	{
		.name = "tasks",
		.title = "tasks' time",
		.value = { "tasks", "nanoseconds" },
		.over_time = COMBINE_SUM,
		.sources = SOURCE_BIT(SOURCE_TASKS),
		.series_name = "tasks",
	},
	{
		.name = "memory",
		.title = "resident memory",
		.value = { "inuse_space", "bytes" },
		.period = { "space", "bytes" },
		.over_time = COMBINE_PEAK,
		.sources = SOURCE_BIT(SOURCE_FAULT),
		.series_name = "memory",
	},
};

const struct profile_type heap_profile_type = {
	.name = "heap",
	.title = "held memory",
	.value = { "held_space", "bytes" },
	.period = { "space", "bytes" },
	.over_time = COMBINE_LATEST,
	.series_name = "heap",
};

const struct value_type sample_count_type = { "samples", "count" };

const struct profile_type *profile_type_by_name(const char *name)
{
	for (size_t i = 0; i < PROFILE_TYPE_COUNT; i++)
		if (strcmp(profile_types[i].name, name) == 0)
			return &profile_types[i];
	return NULL;
}

static const char *const unit_names[] = {
	[UNIT_NANOSECONDS] = "nanoseconds",
	[UNIT_BYTES] = "bytes",
	[UNIT_COUNT] = "count",
};

static const char *title_of(const char *name)
{
	static const char *const titles[][2] = {
		{ "cpu", "CPU time" },
		{ "wall", "wall-clock time" },
		{ "alloc_space", "allocated memory" },
		{ "alloc_objects", "allocated objects" },
		{ "inuse_space", "memory in use" },
		{ "inuse_objects", "objects in use" },
		{ "goroutine", "goroutines" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
		if (strcmp(titles[i][0], name) == 0)
			return titles[i][1];
	return name;
}

const struct profile_type *profile_type_import(const char *name, enum value_unit unit)
{
	static struct intern types[] = { [0 ... UNIT_COUNT] = { .value_size = sizeof(struct profile_type) } };
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	_cleanup_(buffer_clear) struct buffer shown = {};
	struct profile_type *type = NULL;
	uint32_t id;

	text_append_printable(&shown, *name ? name : "values");
	if (shown.failed)
		return NULL;

	pthread_mutex_lock(&lock);
	if (intern_add(&types[unit], shown.data, text_prefix_size(shown.data, MAX_IMPORTED_NAME), &id) >= 0)
		type = intern_value(&types[unit], id);
	if (type && !type->name) {
		name = intern_key(&types[unit], id);
		*type = (struct profile_type){ name,
					       title_of(name),
					       { name, unit_names[unit] },
					       .series_name = name,
					       .imported = true };
	}
	pthread_mutex_unlock(&lock);
	return type;
}

enum value_unit profile_type_unit(const struct profile_type *type)
{
	enum value_unit unit = UNIT_NANOSECONDS;

	while (unit < UNIT_COUNT && strcmp(type->value.unit, unit_names[unit]) != 0)
		unit++;
	return unit;
}

bool profile_type_is_bytes(const struct profile_type *type)
{
	return profile_type_unit(type) == UNIT_BYTES;
}

bool type_set_has(const struct type_set *set, const struct profile_type *type)
{
	for (size_t i = 0; i < set->count; i++)
		if (set->items[i] == type)
			return true;
	return false;
}

void type_set_add(struct type_set *set, const struct profile_type *type)
{
	if (!type_set_has(set, type))
		set->items[set->count++] = type;
}

bool type_set_uses(const struct type_set *set, enum sample_source source)
{
	for (size_t i = 0; i < set->count; i++)
		if (profile_type_uses(set->items[i], source))
			return true;
	return false;
}

unsigned type_set_sources(const struct type_set *set)
{
	unsigned sources = type_set_uses(set, SOURCE_STALL) ? SOURCE_BIT(SOURCE_WAIT) : 0;

	if (type_set_uses(set, SOURCE_TASKS))
		sources |= SOURCE_BIT(SOURCE_TICK) | SOURCE_BIT(SOURCE_WAIT);
	for (size_t i = 0; i < set->count; i++)
		sources |= set->items[i]->sources;
	return sources;
}
