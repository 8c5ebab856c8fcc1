#include "format/format.h"

#include <string.h>

#include "base/text.h"

const struct format formats[] = {
	{ "pprof", { ".pb.gz", ".pprof" }, true, true, .write = pprof_write },
	{ "folded", { ".folded", ".collapsed", ".txt" }, false, false, .write = folded_write },
	{ "html", { ".html", ".htm" }, false, false, .write = html_write, .shows_source = true },
	{ "svg", { ".svg" }, false, false, .write = svg_write },
	{ "chrometrace",
	  { ".chrometrace.json", ".chrometrace" },
	  .write = chrometrace_write,
	  .needs_order = true },
	{ "speedscope",
	  { ".speedscope.json", ".speedscope", ".json" },
	  false,
	  false,
	  .write = speedscope_write },
	{},
};

const struct format *format_by_name(const char *name)
{
	/* py-spy's name for it. */
	if (strcmp(name, "flamegraph") == 0)
		name = "svg";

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
