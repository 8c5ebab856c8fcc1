#include "base/notices.h"

#include <stdarg.h>

/* Targets choose some of the words. */
#define MAX_NOTICES 64

void notices_add(struct notices *notices, const char *format, ...)
{
	char text[1024];
	va_list arguments;
	uint32_t id;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);

	if (notices->callback && intern_count(&notices->said) < MAX_NOTICES &&
	    intern_add_text(&notices->said, text, &id) > 0)
		notices->callback(notices->context, text);
}

void notices_clear(struct notices *notices)
{
	intern_clear(&notices->said);
}
