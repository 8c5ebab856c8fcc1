/* "FRAME;FRAME;... COUNT", root first, a line for each stack. */
#include <inttypes.h>

#include "format/flat.h"
#include "format/format.h"

int folded_write(const struct profile *profile, _unused_ const struct format_extras *extras, FILE *out)
{
	struct period_counter counter = { .period = profile_info(profile)->period };
	_cleanup_(flat_clear) struct flat flat = {};
	uint32_t frames[PROFILE_MAX_DEPTH], *end = frames + PROFILE_MAX_DEPTH;
	int r = flat_build(&flat, profile);

	if (r < 0)
		return r;

	ARRAY_FOREACH(entry, &flat.samples.entries) {
		uint64_t count = period_counter_add(&counter, entry->value);

		if (!count)
			continue;

		fputs(intern_key(&flat.owners, entry->owner), out);
		for (const uint32_t *id = stack_tree_frames(&flat.stacks, entry->stack, end); id < end;
		     id++) {
			putc_unlocked(';', out);
			fwrite_unlocked(intern_key(&flat.frames, *id), 1, intern_key_size(&flat.frames, *id),
					out);
		}
		if (fprintf(out, " %" PRIu64 "\n", count) < 0)
			return -errno;
	}
	return 0;
}
