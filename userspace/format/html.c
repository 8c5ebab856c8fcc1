/* The page in viewer/ as one file, with the profile as JSON between its markup and its script. */
#include "format/page.h"

/* mk/program.mk makes these. */
static const unsigned char page_style[] = {
#include "viewer/style.css.inc"
};
static const unsigned char page_body[] = {
#include "viewer/body.html.inc"
};
static const unsigned char page_script[] = {
#include "viewer/script.js.inc"
};
static const char style_hash[] = {
#include "viewer/style.css.hash"
};
static const char script_hash[] = {
#include "viewer/script.js.hash"
};

/*
 * The policy is a second line of defence: a script that got into the page would not run, and the page's own can
 * reach nothing but its server. Its worker runs regular expressions. The empty icon saves a request.
 */
static void write_page(FILE *out, const char *data)
{
	fprintf(out,
		"<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; base-uri 'none'; "
		"form-action 'none'; style-src %s; script-src %s; worker-src blob:%s\">\n"
		"<meta name=\"viewport\" content=\"width=device-width\">\n<title>pyperfd</title>\n",
		style_hash, script_hash, data ? "" : "; connect-src 'self'; img-src data:");
	if (!data)
		fputs("<link rel=\"icon\" href=\"data:,\">\n", out);
	fputs("<style>", out);
	fwrite(page_style, sizeof(page_style), 1, out);
	fputs("</style>\n", out);
	fwrite(page_body, sizeof(page_body), 1, out);
	if (data)
		fprintf(out, "<script id=\"data\" type=\"application/json\">%s</script>\n", data);
	fputs("<script type=\"module\">", out);
	fwrite(page_script, sizeof(page_script), 1, out);
	fputs("</script>\n</html>\n", out);
}

int html_write(const struct profile *profile, const struct format_extras *extras, FILE *out)
{
	_cleanup_(buffer_clear) struct buffer data = {};
	int r = page_append_profile(&data, profile, extras);

	if (r == 0)
		write_page(out, data.data);
	return r;
}

int page_write_for_history(FILE *out)
{
	write_page(out, NULL);
	return 0;
}
