/* A helper's unanswered questions. Private to this folder. */
#pragma once

#include "helper/helper_protocol.h"

struct request {
	/* What is asked. The descriptors and these two pointers are borrowed. */
	enum message_type type;
	int fds[MESSAGE_FDS];
	const char *path;
	const void *data;

	/* Checks the answer, and passes it to the callback. It may take the answer's descriptors. */
	void (*deliver)(const struct request *request, const struct question *question,
			struct message *answer);
	union {
		opened_callback opened;
		rules_callback rules;
		status_callback status;
	} callback;
	void *context;
};

/* Copies the request, its path and its data. */
int helper_ask(struct helper *helper, const struct request *request, const struct question *question);
