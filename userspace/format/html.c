/* The flame graph: the page in viewer/, with the profile as JSON between its markup and its script. */
#include <inttypes.h>

#include "base/json.h"
#include "format/flat.h"
#include "format/page.h"
#include "profile/names.h"
#include "profile/thread_labels.h"

/* mk/program.mk makes each file the bytes of an initializer. */
static const unsigned char page_style[] = {
#include "viewer/style.css.inc"
};
static const unsigned char page_body[] = {
#include "viewer/body.html.inc"
};
static const unsigned char page_script[] = {
#include "viewer/tree.js.inc"
#include "viewer/view.js.inc"
};

/* The policy is a second line of defence: even a script that got into the page could reach no network. */
#define PAGE_START                                                                                 \
	"<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"                          \
	"<meta http-equiv=\"Content-Security-Policy\" "                                            \
	"content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n" \
	"<meta name=\"viewport\" content=\"width=device-width\">\n<title>pyperfd</title>\n"

/* [kind, name, file or library, line] */
static cJSON *describe_frame(const struct frame *frame)
{
	_cleanup_(buffer_clear) struct buffer name = {};
	bool python = frame->kind == FRAME_PYTHON;
	cJSON *list = cJSON_CreateArray();

	frame_append_name(&name, frame);
	json_add(list, NULL, json_text(frame_kind_name(frame->kind)));
	json_add(list, NULL, name.failed ? NULL : json_text(name.data));
	json_add(list, NULL, json_text(python ? frame->file : frame->module));
	json_add(list, NULL, json_integer(python ? frame->line : 0));
	return list;
}

/* There may be millions of numbers, and a node for each would take twenty times the memory of their text. */
static void append_number(struct buffer *list, int64_t number)
{
	buffer_printf(list, "%c%" PRId64, list->size ? ',' : '[', number);
}

static cJSON *close_numbers(struct buffer *list)
{
	buffer_puts(list, list->size ? "]" : "[]");
	return list->failed ? NULL : cJSON_CreateRaw(list->data);
}

/* The stack tree's cells, with a branch from position N as -1 - N; then owner, stack and value in turn. */
static void add_stacks(cJSON *root, const struct flat *flat)
{
	_cleanup_(buffer_clear) struct buffer cells = {}, samples = {};

	ARRAY_FOREACH(cell, &flat->stacks.cells)
		append_number(&cells, *cell & STACK_BRANCH ? -1 - (int64_t)(*cell & ~STACK_BRANCH) : *cell);
	ARRAY_FOREACH(entry, &flat->samples.entries) {
		append_number(&samples, entry->owner);
		append_number(&samples, entry->stack);
		append_number(&samples, (int64_t)entry->value);
	}
	json_add(root, "cells", close_numbers(&cells));
	json_add(root, "samples", close_numbers(&samples));
}

static int print_data(const struct profile_info *info, const struct flat *flat, struct buffer *out)
{
	_cleanup_(cJSON_Deletep) cJSON *root = cJSON_CreateObject();
	cJSON *list;

	json_add(root, "mode", json_text(info->type->name));
	json_add(root, "title", json_text(info->type->title));
	json_add(root, "unit", json_text(info->type->value.unit));
	json_add(root, "counted", cJSON_CreateBool(info->type->counted));
	json_add(root, "period", json_integer((int64_t)info->period));
	json_add(root, "start", json_integer((int64_t)info->start));
	json_add(root, "duration", json_integer((int64_t)info->duration));

	list = json_add(root, "waits", cJSON_CreateArray());
	for (enum wait_reason wait = WAIT_GIL; wait <= WAIT_OTHER; wait++)
		json_add(list, NULL, json_text(wait_reason_marker(wait)));
	list = json_add(root, "owners", cJSON_CreateArray());
	for (uint32_t id = 0; id < intern_count(&flat->owners); id++)
		json_add(list, NULL, json_text(intern_key(&flat->owners, id)));
	list = json_add(root, "frames", cJSON_CreateArray());
	for (uint32_t id = 0; id < intern_count(&flat->frames); id++)
		json_add(list, NULL, describe_frame(flat_frame(flat, id)));
	add_stacks(root, flat);

	json_print(out, root, JSON_COMPACT);
	return buffer_status(out);
}

int html_write(const struct profile *profile, _unused_ const struct format_extras *extras, FILE *out)
{
	_cleanup_(buffer_clear) struct buffer data = {};
	_cleanup_(flat_clear) struct flat flat = {};
	int r = flat_build(&flat, profile) ?: print_data(profile_info(profile), &flat, &data);

	if (r < 0)
		return r;

	fputs(PAGE_START "<style>\n", out);
	fwrite(page_style, sizeof(page_style), 1, out);
	fputs("</style>\n", out);
	fwrite(page_body, sizeof(page_body), 1, out);
	fputs("<script id=\"profile\" type=\"application/json\">", out);
	fputs(data.data, out);
	fputs("</script>\n<script>\n", out);
	fwrite(page_script, sizeof(page_script), 1, out);
	fputs("</script>\n</html>\n", out);
	return 0;
}

int page_write_for_history(FILE *out)
{
	fputs(PAGE_START "<p>This build's page cannot show the history.\n</html>\n", out);
	return 0;
}
