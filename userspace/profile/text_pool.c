#include "profile/text_pool.h"

#include <string.h>

#include "base/text.h"

int text_pool_keep(struct intern *pool, const char *text, bool may_grow, const char **ret)
{
	_cleanup_(buffer_clear) struct buffer mended = {};
	size_t size = text ? strnlen(text, PROFILE_MAX_TEXT + 1) : 0;
	uint32_t id;
	int r;

	if (!size) {
		*ret = "";
		return 0;
	}

	/* Most texts are there already, and so need no check. */
	if (intern_find(pool, text, size, &id)) {
		*ret = intern_key(pool, id);
		return 0;
	}

	if (size > PROFILE_MAX_TEXT || !text_is_utf8(text, size)) {
		text_append_utf8(&mended, text, size);
		if (mended.size > PROFILE_MAX_TEXT) {
			buffer_truncate(&mended,
					text_prefix_size(mended.data, PROFILE_MAX_TEXT - strlen("...")));
			buffer_puts(&mended, "...");
		}
		if (buffer_status(&mended) < 0)
			return -ENOMEM;
		text = mended.data;
		size = mended.size;
	}

	r = intern_keep(pool, text, size, may_grow, &id);
	if (r < 0)
		return r;

	*ret = intern_key(pool, id);
	return 0;
}
