/* One request for a profile: what it asks for, and the samples gathered for it so far. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

#define SCRAPE_DEFAULT_SECONDS 30
#define SCRAPE_MAX_SECONDS 300

/* The parameters of the URL. NULL stands for one that is absent. */
struct scrape_query {
	const char *seconds;
	const char *pid;
	const char *service;
};

struct scrape {
	unsigned seconds;
	pid_t pid; /* 0 for any */
	const char *service; /* the query's; NULL for any */
	struct profile *profile;
};

/* Returns NULL, or a sentence for the client on what is wrong. */
const char *scrape_init(struct scrape *scrape, const struct scrape_query *query);
void scrape_clear(struct scrape *scrape);

/* Fails with -EINVAL if the profile is of another mode than those before it. */
int scrape_add(struct scrape *scrape, const struct profile *profile);
size_t scrape_memory(const struct scrape *scrape);
/* Appends a gzipped pprof. */
int scrape_encode(const struct scrape *scrape, struct buffer *out);
