/* What the page of `pyperfd view` asks of the history. Its times are whole seconds since 1970. */
#pragma once

#include "daemon/cli/options.h"
#include "daemon/http/private_server.h"

/* The context of the routes. */
struct view {
	const struct options *options;
	const char *state_directory;
	unsigned port;
	struct buffer page;
};

/* Each service's values in up to `slots` steps from `since` to `until`, for a `mode`. All four are optional. */
int view_answer_overview(void *context, struct MHD_Connection *request, struct buffer *body,
			 struct failure *failure);
/* The profile from `since` to `until`, optionally of one `mode` and one `service`, with notes for the user. */
int view_answer_profile(void *context, struct MHD_Connection *request, struct buffer *body,
			struct failure *failure);
