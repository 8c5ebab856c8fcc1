#include "format/format.h"

#include <string.h>

#include "base/text.h"

const struct format formats[] = {
	{ "pprof", { ".pb.gz", ".pprof" }, true, true, pprof_write },
	{ "folded", { ".folded", ".collapsed", ".txt" }, false, false, folded_write },
	{ "html", { ".html", ".htm" }, false, false, html_write },
	{ "speedscope", { ".speedscope.json", ".speedscope", ".json" }, false, false, speedscope_write },
	{},
};

const struct format *format_by_name(const char *name)
{
	for (const struct format *format = formats; format->name; format++)
		if (strcmp(format->name, name) == 0)
			return format;
	return NULL;
}

const struct format *format_by_path(const char *path)
{
	for (const struct format *format = formats; format->name; format++)
		for (const char *const *ending = format->endings; *ending; ending++)
			if (text_ends_with(path, *ending))
				return format;
	return NULL;
}
