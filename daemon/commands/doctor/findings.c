#include "daemon/commands/doctor/findings.h"

#include <stdarg.h>

#include "base/text.h"

#define MARGIN "  %-6s%-14s"

static _printf_(2, 0) void finish_line(struct buffer *text, const char *format, va_list arguments)
{
	char line[1024];

	vsnprintf(line, sizeof(line), format, arguments);
	text_append_printable(text, line);
	buffer_puts(text, "\n");
}

/* NULL if there was no memory for it. */
static struct report_section *last_section(struct report *report)
{
	return report->out_of_memory ? NULL : &report->sections.items[report->sections.count - 1];
}

void report_heading(struct report *report, const char *format, ...)
{
	va_list arguments;

	report->out_of_memory |= array_push(&report->sections, (struct report_section){}) < 0;
	if (report->out_of_memory)
		return;

	va_start(arguments, format);
	finish_line(&last_section(report)->heading, format, arguments);
	va_end(arguments);
}

void report_finding(struct report *report, enum verdict verdict, const char *topic, const char *format, ...)
{
	static const char *const words[] = {
		[VERDICT_OK] = "ok", [VERDICT_NOTE] = "note", [VERDICT_FAIL] = "FAIL"
	};
	struct report_section *section = last_section(report);
	va_list arguments;

	if (!section)
		return;

	report->failed |= verdict == VERDICT_FAIL;
	section->worst = MAX(section->worst, verdict);
	section->last = verdict;
	buffer_printf(&section->findings[verdict], MARGIN, words[verdict], topic);
	va_start(arguments, format);
	finish_line(&section->findings[verdict], format, arguments);
	va_end(arguments);
}

void report_detail(struct report *report, const char *format, ...)
{
	struct report_section *section = last_section(report);
	va_list arguments;

	if (!section)
		return;

	buffer_printf(&section->findings[section->last], MARGIN, "", "");
	va_start(arguments, format);
	finish_line(&section->findings[section->last], format, arguments);
	va_end(arguments);
}

void report_failure(struct report *report, const char *topic, const struct failure *failure)
{
	report_finding(report, VERDICT_FAIL, topic, "%s", failure->message);
	if (failure->remedy[0])
		report_detail(report, "%s", failure->remedy);
}

static void append_text(struct buffer *out, const struct buffer *text)
{
	buffer_puts(out, buffer_text(text));
	out->failed |= text->failed;
}

static void write_section(const struct report_section *section, struct buffer *out)
{
	buffer_puts(out, out->size ? "\n" : "");
	append_text(out, &section->heading);
	for (size_t verdict = VERDICTS; verdict-- > 0;)
		append_text(out, &section->findings[verdict]);
}

int report_write(const struct report *report, struct buffer *out)
{
	for (size_t verdict = VERDICTS; verdict-- > 0;)
		ARRAY_FOREACH(section, &report->sections)
			if (section->worst == verdict)
				write_section(section, out);
	return report->out_of_memory ? -ENOMEM : buffer_status(out);
}

void report_clear(struct report *report)
{
	ARRAY_FOREACH(section, &report->sections) {
		buffer_clear(&section->heading);
		for (size_t verdict = 0; verdict < VERDICTS; verdict++)
			buffer_clear(&section->findings[verdict]);
	}
	array_clear(&report->sections);
}
