/* The doctor's findings, one a line, under headings. What needs attention is written first. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/failure.h"

enum verdict {
	VERDICT_OK,
	VERDICT_NOTE, /* it works, with less */
	VERDICT_FAIL,
	VERDICTS,
};

struct report_section {
	struct buffer heading, findings[VERDICTS];
	enum verdict worst, last;
};

/* Start from zero, and with a heading. */
struct report {
	ARRAY(struct report_section) sections;
	bool failed, out_of_memory;
	bool verbose; /* each file gets a finding of its own */
	bool can_sample; /* what examine_host() found */
};

/* All text is made printable, so it may quote a target. */
void report_heading(struct report *report, const char *format, ...) _printf_(2, 3);
void report_finding(struct report *report, enum verdict verdict, const char *topic, const char *format, ...)
	_printf_(4, 5);
/* A further line of the last finding. */
void report_detail(struct report *report, const char *format, ...) _printf_(2, 3);
void report_failure(struct report *report, const char *topic, const struct failure *failure);

/* The worst section comes first, and in each the worst findings. Otherwise their order is kept. */
int report_write(const struct report *report, struct buffer *out);
/* Suits _cleanup_(). */
void report_clear(struct report *report);
