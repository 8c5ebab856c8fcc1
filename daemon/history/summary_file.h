/*
 * A summary on the disk. It names the files that went into it, and has three sections for each type, which are read
 * one at a time. docs/formats.md describes it.
 */
#pragma once

#include "daemon/history/service_series.h"
#include "daemon/history/stored_file.h"

#define SUMMARY_MAX_MEMBERS 65536

enum summary_section {
	SECTION_TOTALS, /* a profile without stacks */
	SECTION_SERIES,
	SECTION_STACKS, /* a profile with the same totals */
	SECTION_COUNT,
};

/* What is known of one type without reading its sections. */
struct summary_counts {
	uint64_t intervals; /* 0 if the summary lacks the type */
	uint64_t firsts; /* those of which it was the daemon's first type */
	uint64_t samples;
	unsigned lacks; /* a mask of enum detail */
};

struct summary_extent {
	uint64_t offset, size;
};

/* A zeroed one is closed. Types are in the order of profile_types[]. */
struct summary {
	FILE *stream;
	struct stored_file file;
	const struct profile_type *first_type; /* of its latest interval that has one, or NULL */
	struct summary_counts counts[PROFILE_TYPE_COUNT];
	struct summary_extent members, sections[PROFILE_TYPE_COUNT][SECTION_COUNT];
};

/* These fail with -EBADMSG if the file is damaged, or is not what its name says. */
int summary_open(struct summary *summary, int directory_fd, const struct stored_file *file);
/* Appends each file that went into it, newest first, and after each summary among them its own members. */
int summary_read_members(const struct summary *summary, stored_file_list *members);
int summary_read_profile(const struct summary *summary, const struct profile_type *type,
			 enum summary_section section, struct profile **ret);
int summary_read_series(const struct summary *summary, const struct profile_type *type,
			struct service_series *series);
/* Suits _cleanup_(). */
void summary_close(struct summary *summary);

/* What a summary is made from. The profiles are NULL for a type that it lacks. */
struct summary_contents {
	stored_file_list members;
	const struct profile_type *first_type;
	struct summary_part {
		struct summary_counts counts;
		struct profile *totals, *stacks;
		struct service_series series;
	} parts[PROFILE_TYPE_COUNT];
};

/* There must be a member. `ret_file` is what the summary has to be called. */
int summary_encode(const struct summary_contents *contents, enum tier tier, struct buffer *out,
		   struct stored_file *ret_file);
/* Suits _cleanup_(). */
void summary_contents_clear(struct summary_contents *contents);
