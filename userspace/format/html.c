/* The flame graph: the page in viewer/, with the profile as JSON between its markup and its script. */
#include <inttypes.h>

#include "format/flat.h"
#include "format/format.h"
#include "format/json.h"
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
static int write_frame(const struct frame *frame, bool first, FILE *out)
{
	_cleanup_(buffer_clear) struct buffer name = {};
	bool python = frame->kind == FRAME_PYTHON;
	int r;

	frame_append_name(&name, frame);
	r = IN_TURN(buffer_status(&name),
		    json_write_text(out, first ? "[" : ",\n[", frame_kind_name(frame->kind)),
		    json_write_text(out, ",", name.data),
		    json_write_text(out, ",", python ? frame->file : frame->module));
	fprintf(out, ",%" PRIu32 "]", python ? frame->line : 0);
	return r;
}

/* The stack tree's cells, with a branch from position N as -1 - N; then owner, stack and time in turn. */
static void write_stacks(const struct flat *flat, FILE *out)
{
	fputs("\"cells\":[", out);
	for (size_t i = 0; i < flat->stacks.cells.count; i++) {
		uint32_t cell = flat->stacks.cells.items[i];
		int32_t number = (int32_t)(cell & ~STACK_BRANCH);

		fprintf(out, "%s%" PRId32, i ? "," : "", cell & STACK_BRANCH ? -1 - number : number);
	}

	fputs("],\n\"samples\":[", out);
	for (size_t i = 0; i < flat->samples.entries.count; i++) {
		const struct sample_entry *entry = &flat->samples.entries.items[i];

		fprintf(out, "%s%" PRIu32 ",%" PRIu32 ",%" PRIu64, i ? "," : "", entry->owner, entry->stack,
			entry->value);
	}
	fputs("]", out);
}

static int write_data(const struct profile *profile, FILE *out)
{
	const struct profile_info *info = profile_info(profile);
	_cleanup_(flat_clear) struct flat flat = {};
	int r = flat_build(&flat, profile);

	fprintf(out, "{\"mode\":\"%s\",\"period\":%" PRIu64 ",\"start\":%" PRIu64 ",\"duration\":%" PRIu64,
		info->type->name, info->period, info->start, info->duration);
	fputs(",\n\"waits\":[", out);
	for (enum wait_reason wait = WAIT_GIL; wait <= WAIT_OTHER && r == 0; wait++)
		r = json_write_text(out, wait > WAIT_GIL ? "," : "", wait_reason_marker(wait));
	fputs("],\n\"owners\":[", out);
	for (uint32_t id = 0; id < intern_count(&flat.owners) && r == 0; id++)
		r = json_write_text(out, id ? "," : "", intern_key(&flat.owners, id));
	fputs("],\n\"frames\":[", out);
	for (uint32_t id = 0; id < intern_count(&flat.frames) && r == 0; id++)
		r = write_frame(flat_frame(&flat, id), id == 0, out);
	fputs("],\n", out);
	write_stacks(&flat, out);
	fputs("}", out);
	return r;
}

int html_write(const struct profile *profile, FILE *out)
{
	int r;

	fputs(PAGE_START "<style>\n", out);
	fwrite(page_style, sizeof(page_style), 1, out);
	fputs("</style>\n", out);
	fwrite(page_body, sizeof(page_body), 1, out);
	fputs("<script id=\"profile\" type=\"application/json\">", out);
	r = write_data(profile, out);
	fputs("</script>\n<script>\n", out);
	fwrite(page_script, sizeof(page_script), 1, out);
	fputs("</script>\n</html>\n", out);
	return r;
}
