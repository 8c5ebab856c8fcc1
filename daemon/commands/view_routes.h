/* What the page of `pyperfd view` asks of the history. docs/viewer.md has the parameters and the answers. */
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

int view_answer_overview(void *context, struct MHD_Connection *request, struct buffer *body,
			 struct failure *failure);
int view_answer_profile(void *context, struct MHD_Connection *request, struct buffer *body,
			struct failure *failure);
