#include "process/title.h"

#include <string.h>

#include "base/text.h"

/* setproctitle starts by joining the arguments with spaces, and those may hold secrets. */
static bool is_command_line(const char *text)
{
	return memchr(text, '/', strcspn(text, " ")) || text_starts_with(text, "python") ||
	       text_starts_with(text, "pypy");
}

/* Celery's title ends in its options, which may hold secrets too. */
static size_t length_before_options(const char *text)
{
	size_t length = 0;

	while (text[length] && !(text_starts_with(text + length, " -") && !strchr(" ", text[length + 2])))
		length++;
	while (length && text[length - 1] == ' ')
		length--;
	return length;
}

void process_title_parse(const char *name, const char *arguments, size_t size, char ret[PROCESS_TITLE_SIZE])
{
	size_t end = strlen(arguments), length = length_before_options(arguments);

	while (end < size && (arguments[end] == '\0' || arguments[end] == ' '))
		end++;

	/* setproctitle gives the kernel the start of the title as a name. uWSGI only overwrites its arguments. */
	if (end < size || is_command_line(arguments) ||
	    !(text_starts_with(arguments, name) || memchr(arguments, ' ', length)))
		length = 0;
	snprintf(ret, PROCESS_TITLE_SIZE, "%.*s",
		 (int)MIN(length, text_prefix_size(arguments, PROCESS_TITLE_SIZE - 1)), arguments);
}
