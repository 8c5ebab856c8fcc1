/* The page in viewer/, for a server that hands it profiles on request. html_write() writes it as a file. */
#pragma once

#include "base/buffer.h"
#include "format/format.h"

/* The page with no profile in it, which asks its own origin for "overview" and "profile". Does not flush. */
int page_write_for_history(FILE *out);

/* Appends the JSON that viewer/profile.js reads, which is safe inside a <script> element. `extras` may be NULL. */
int page_append_profile(struct buffer *out, const struct profile *profile,
			const struct format_extras *extras);
