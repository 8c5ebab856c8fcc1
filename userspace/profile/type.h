/* What a profile measures. All that differs between one type and another is in its descriptor. */
#pragma once

#include "base/cleanup.h"
#include "sources.h"

/* How the values of profiles of different times become one profile. */
enum combination {
	COMBINE_SUM, /* an amount spent, such as time */
	COMBINE_LATEST, /* a level: the profile that ends last stands for all */
	COMBINE_PEAK, /* a level: for each service, the profile in which it has most stands for all */
};

/* In pprof's terms, which OTLP shares. */
struct value_type {
	const char *name;
	const char *unit;
};

struct profile_type {
	const char *name; /* for --mode */
	const char *title; /* "CPU time" */
	struct value_type value;
	struct value_type period; /* only if it is not that of the value */
	enum combination over_time;
	unsigned sources; /* a mask of SOURCE_BIT() */
	bool counted; /* each sample is worth one period, so formats also give the number of samples */

	const char *series_name; /* `__name__` in Pyroscope and Parca */
	bool otlp_omits_period;
	bool imported; /* from profile_type_import() */
};

#define PROFILE_TYPE_COUNT 6

/* The default comes first. */
extern const struct profile_type profile_types[PROFILE_TYPE_COUNT];

/* Who holds the memory, as `pyperfd heap` finds it. It is no mode, and has no source. */
extern const struct profile_type heap_profile_type;

/* The number of samples, as a value. */
extern const struct value_type sample_count_type;

/* NULL if there is none. */
const struct profile_type *profile_type_by_name(const char *name);

enum value_unit {
	UNIT_NANOSECONDS,
	/* A profile in one of these has a period of 1, so a folded count is the value. */
	UNIT_BYTES,
	UNIT_COUNT,
};

/*
 * The type of what another program measured. Equal arguments give the same one, and it lasts as long as the process.
 * NULL if memory ran out.
 */
const struct profile_type *profile_type_import(const char *name, enum value_unit unit);

enum value_unit profile_type_unit(const struct profile_type *type);
bool profile_type_is_bytes(const struct profile_type *type);

static inline const struct value_type *profile_type_period(const struct profile_type *type)
{
	return type->period.name ? &type->period : &type->value;
}

static inline bool profile_type_uses(const struct profile_type *type, enum sample_source source)
{
	return type->sources & SOURCE_BIT(source);
}

static inline bool profile_type_has_waits(const struct profile_type *type)
{
	return profile_type_uses(type, SOURCE_WAIT) || profile_type_uses(type, SOURCE_STALL) ||
	       profile_type_uses(type, SOURCE_TASKS);
}

/* Distinct types, in the order in which they were asked for. */
struct type_set {
	const struct profile_type *items[PROFILE_TYPE_COUNT];
	size_t count;
};

static inline struct type_set type_set_of(const struct profile_type *type)
{
	return (struct type_set){ { type }, 1 };
}

bool type_set_has(const struct type_set *set, const struct profile_type *type);
/* Does nothing if the type is there already. */
void type_set_add(struct type_set *set, const struct profile_type *type);
/* Whether the source feeds any of the types. */
bool type_set_uses(const struct type_set *set, enum sample_source source);
/* Those sources and the ones that they need, as a mask of SOURCE_BIT(). */
unsigned type_set_sources(const struct type_set *set);
