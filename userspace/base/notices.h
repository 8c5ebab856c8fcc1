/* How a silent library tells its caller what the user should know, each text only once. */
#pragma once

#include "base/intern.h"

/* Set the first two members. The callback may be NULL. */
struct notices {
	void (*callback)(void *context, const char *text);
	void *context;
	struct intern said;
};

void notices_add(struct notices *notices, const char *format, ...) _printf_(2, 3);
void notices_clear(struct notices *notices);
