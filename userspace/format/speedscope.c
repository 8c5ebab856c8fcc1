/* speedscope's own format: shared frames, and a "sampled" profile for each process or thread. */
#include <inttypes.h>

#include "format/flat.h"
#include "format/format.h"
#include "format/json.h"

#define PROFILE_START "{\"type\":\"sampled\",\"unit\":\"nanoseconds\",\"startValue\":0,\"name\":"

static int write_frame(const struct flat *flat, uint32_t id, FILE *out)
{
	const struct frame *frame = flat_frame(flat, id);
	int r = json_write_text(out, id ? ",\n{\"name\":" : "{\"name\":", intern_key(&flat->frames, id));

	/* speedscope shows these, and colours by the file. */
	if (r == 0 && frame->kind == FRAME_PYTHON) {
		r = json_write_text(out, ",\"file\":", frame->file);
		fprintf(out, ",\"line\":%" PRIu32, frame->line);
	} else if (r == 0 && *frame->module) {
		r = json_write_text(out, ",\"file\":", frame->module);
	}
	fputs("}", out);
	return r;
}

static int write_profile(const struct flat *flat, const char *name, const struct sample_entry *entries,
			 size_t count, FILE *out)
{
	uint32_t frames[PROFILE_MAX_DEPTH], *end = frames + PROFILE_MAX_DEPTH;
	int r = json_write_text(out, PROFILE_START, name);
	uint64_t total = 0;

	fputs(",\"samples\":[", out);
	for (size_t i = 0; i < count; i++) {
		const uint32_t *id = stack_tree_frames(&flat->stacks, entries[i].stack, end);

		fprintf(out, "%s[%" PRIu32, i ? ",\n" : "", *id);
		while (++id < end)
			fprintf(out, ",%" PRIu32, *id);
		fputs("]", out);
	}

	fputs("],\"weights\":[", out);
	for (size_t i = 0; i < count; i++) {
		fprintf(out, "%s%" PRIu64, i ? "," : "", entries[i].value);
		total += entries[i].value;
	}
	fprintf(out, "],\"endValue\":%" PRIu64 "}", total);
	return r;
}

/* speedscope opens on the profile that this names, and refuses a file that has none. */
static int write_profiles(const struct flat *flat, size_t *ret_busiest, FILE *out)
{
	const struct sample_entry *entries = flat->samples.entries.items;
	size_t count = flat->samples.entries.count, end = 0;
	uint64_t most = 0;
	int r = count ? 0 : write_profile(flat, "no samples", NULL, 0, out);

	for (size_t start = 0; start < count && r == 0; start = end) {
		uint32_t owner = entries[start].owner;
		uint64_t total = 0;

		for (; end < count && entries[end].owner == owner; end++)
			total += entries[end].value;
		if (total > most) {
			most = total;
			*ret_busiest = owner;
		}

		fputs(start ? ",\n" : "", out);
		r = write_profile(flat, intern_key(&flat->owners, owner), &entries[start], end - start, out);
	}
	return r;
}

int speedscope_write(const struct profile *profile, FILE *out)
{
	_cleanup_(flat_clear) struct flat flat = {};
	int r = flat_build(&flat, profile);
	size_t busiest = 0;

	if (r < 0)
		return r;

	fprintf(out,
		"{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
		"\"exporter\":\"pyperfd@" PYPERFD_VERSION "\",\"name\":\"pyperfd %s profile\",\n"
		"\"shared\":{\"frames\":[",
		profile_info(profile)->type->name);
	for (uint32_t id = 0; id < intern_count(&flat.frames) && r == 0; id++)
		r = write_frame(&flat, id, out);

	fputs("]},\n\"profiles\":[", out);
	if (r == 0)
		r = write_profiles(&flat, &busiest, out);
	fprintf(out, "],\"activeProfileIndex\":%zu}\n", busiest);
	return r;
}
