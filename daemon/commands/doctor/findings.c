#include "daemon/commands/doctor/findings.h"

#include <stdarg.h>

#include "base/text.h"

#define MARGIN "  %-6s%-14s"

static _printf_(2, 0) void finish_line(struct report *report, const char *format, va_list arguments)
{
	char line[1024];

	vsnprintf(line, sizeof(line), format, arguments);
	text_append_printable(&report->text, line);
	buffer_puts(&report->text, "\n");
}

void report_heading(struct report *report, const char *format, ...)
{
	va_list arguments;

	buffer_puts(&report->text, report->text.size ? "\n" : "");
	va_start(arguments, format);
	finish_line(report, format, arguments);
	va_end(arguments);
}

void report_finding(struct report *report, enum verdict verdict, const char *topic, const char *format, ...)
{
	static const char *const words[] = {
		[VERDICT_OK] = "ok", [VERDICT_NOTE] = "note", [VERDICT_FAIL] = "FAIL"
	};
	va_list arguments;

	report->failed |= verdict == VERDICT_FAIL;
	buffer_printf(&report->text, MARGIN, words[verdict], topic);
	va_start(arguments, format);
	finish_line(report, format, arguments);
	va_end(arguments);
}

void report_detail(struct report *report, const char *format, ...)
{
	va_list arguments;

	buffer_printf(&report->text, MARGIN, "", "");
	va_start(arguments, format);
	finish_line(report, format, arguments);
	va_end(arguments);
}

void report_failure(struct report *report, const char *topic, const struct failure *failure)
{
	report_finding(report, VERDICT_FAIL, topic, "%s", failure->message);
	if (failure->remedy[0])
		report_detail(report, "%s", failure->remedy);
}
