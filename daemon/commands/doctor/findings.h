/* The doctor's findings, one a line. */
#pragma once

#include "base/buffer.h"
#include "base/failure.h"

enum verdict {
	VERDICT_OK,
	VERDICT_NOTE, /* it works, with less */
	VERDICT_FAIL,
};

struct report {
	struct buffer text;
	bool failed;
	bool can_sample; /* what examine_host() found */
};

/* All text is made printable, so it may quote a target. */
void report_heading(struct report *report, const char *format, ...) _printf_(2, 3);
void report_finding(struct report *report, enum verdict verdict, const char *topic, const char *format, ...)
	_printf_(4, 5);
/* A further line of the last finding. */
void report_detail(struct report *report, const char *format, ...) _printf_(2, 3);
void report_failure(struct report *report, const char *topic, const struct failure *failure);
