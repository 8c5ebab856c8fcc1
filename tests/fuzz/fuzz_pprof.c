/* The pprof reader. Whatever it accepts must go through every format, and read back with the same total. */
#include "base/text.h"
#include "format/format.h"
#include "format/pprof.h"
#include "format/turns.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(profile_freep) struct profile *profile = NULL, *again = NULL;
	_cleanup_(buffer_clear) struct buffer encoded = {};

	if (pprof_read(data, size, &profile) < 0 && pprof_decode(data, size, &profile) < 0)
		return 0;

	for (const struct format *format = formats; format->name; format++) {
		_cleanup_free_ char *text = NULL;
		size_t text_size;
		FILE *out;

		if (format->needs_order && !profile_has_order(profile))
			continue;
		out = open_memstream(&text, &text_size);
		if (format->write(profile, &(struct format_extras){}, out) < 0 || fclose(out) != 0 ||
		    (!format->binary && !text_is_utf8(text, text_size)))
			abort();
	}

	if (pprof_encode(profile, NULL, NULL, &encoded) < 0 ||
	    pprof_read(encoded.data, encoded.size, &again) < 0 ||
	    profile_total(again) != profile_total(profile))
		abort();
	return 0;
}
