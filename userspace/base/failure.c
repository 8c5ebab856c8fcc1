#include "base/failure.h"

#include <stdarg.h>

int failure_set(struct failure *failure, int error, const char *format, ...)
{
	va_list arguments;

	errno = -error;
	va_start(arguments, format);
	vsnprintf(failure->message, sizeof(failure->message), format, arguments);
	va_end(arguments);
	failure->remedy[0] = '\0';
	return error;
}

void failure_advise(struct failure *failure, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(failure->remedy, sizeof(failure->remedy), format, arguments);
	va_end(arguments);
}
