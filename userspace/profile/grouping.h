/* Dividing a profile's samples by the values of some labels, as --group-by asks. */
#pragma once

#include "base/buffer.h"
#include "base/intern.h"
#include "profile/profile.h"

#define GROUP_MAX_KEYS 8
#define GROUP_KEY_SIZE 64

/* Each names a label of samples or, where the sample has none, of their processes. */
struct group_keys {
	char items[GROUP_MAX_KEYS][GROUP_KEY_SIZE];
	size_t count;
};

extern const struct group_keys endpoint_key, service_key;

bool group_keys_include(const struct group_keys *keys, const char *key);
/* "endpoint, tenant" */
void group_keys_append(struct buffer *out, const struct group_keys *keys);
/* The sample's label, else its process's, else NULL. */
const struct label *group_find_label(struct labels sample, const struct profile_process *process,
				     const char *key);
/* "endpoint=GET /orders" */
void group_append_label(struct buffer *out, const struct label *label);

struct group {
	/* "GET /orders", or with several keys "endpoint=GET /orders, tenant=acme". "" has none of the labels. */
	const char *name;
	uint64_t total;
	uint64_t on_cpu;
	uint64_t gil; /* the part of `total` in which the GIL was held */
};

/* A zeroed one is empty. */
struct groups {
	ARRAY(struct group) list; /* the largest first */
	ARRAY(const char *) name_of_sample; /* equal names have equal addresses */
	struct intern names;
	uint64_t total;
};

int groups_build(struct groups *groups, const struct profile *profile, const struct group_keys *keys);
/* The same, less what `set_aside` has for each sample. It may be NULL. */
int groups_build_without(struct groups *groups, const struct profile *profile, const struct group_keys *keys,
			 const uint64_t *set_aside);
/* Whether any sample has any of the labels. */
bool groups_are_named(const struct groups *groups);
/* Suits _cleanup_(). */
void groups_clear(struct groups *groups);

/* "[none]" for "". */
static inline const char *group_title(const char *name)
{
	return *name ? name : "[none]";
}
