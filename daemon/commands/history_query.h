/* What `pyperfd history` was asked for: a stretch of time, and some of its samples. */
#pragma once

#include "daemon/cli/options.h"

#define QUERY_MAX_LABELS 16

/* "KEY=PATTERN" each. */
struct label_conditions {
	const char *items[QUERY_MAX_LABELS];
	size_t count;
};

struct query {
	const char *state_directory;
	const char *at_text, *since_text, *until_text;
	const char *service;
	struct label_conditions labels;
	bool combine;
	bool list;
	bool exact;

	const pid_list *pids;
	uint64_t since, until;
};

/* Fills a struct query. */
extern const struct option_table history_options;

/* A failure is a usage error. The query points into `options`. */
int query_parse(const struct options *options, struct query *ret, struct failure *failure);

/* The directory that a daemon without options would use. The caller frees it. */
int query_default_state_directory(char **ret, struct failure *failure);

/* What the selection depends on, as a mask of enum detail. */
unsigned query_needs(const struct query *query);
/* The same for one label. */
unsigned query_needs_for_label(const char *key);
bool query_selects(const struct query *query, const struct profile_process *process);
/* Whether a sample of a selected process, with these labels, meets every --label. */
bool query_selects_sample(const struct query *query, const struct profile_process *process,
			  struct labels labels);
