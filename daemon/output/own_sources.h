/* The text of the user's own functions that a profile has samples of, as far as it still fits the profile. */
#pragma once

#include "base/intern.h"
#include "daemon/cli/options.h"

/* A zeroed one is empty. It points into the profile. */
struct sources {
	source_line_list lines;
	ARRAY(struct source_origin {
		const char *file;
		int error; /* as in struct source_request, or -ESTALE if the text does not fit the profile */
		bool is_newer; /* it was written after the recording, though its functions are in place */
	})
	origins;
	struct intern texts;
	size_t size; /* of the lines, for their budget */
};

/*
 * Follows --own, --root and --no-source. It takes a few seconds at most, and fails only without memory: a file that
 * cannot be had is just left out. `&sources->lines` suits struct format_extras.
 */
int sources_read(struct sources *sources, const struct profile *profile, const struct options *options);
/* Suits _cleanup_(). */
void sources_clear(struct sources *sources);

/* NULL if it is not there. */
const char *sources_line(const struct sources *sources, const char *file, uint32_t line);
/* Words for what is wrong with the file, such as "has changed since the recording", or NULL. */
const char *sources_flaw(const struct sources *sources, const char *file);
/* Logs the flaws, in a few lines. */
void sources_warn(const struct sources *sources, const struct options *options);
