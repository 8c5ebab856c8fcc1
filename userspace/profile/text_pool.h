/* Texts as a profile holds them: valid UTF-8 of a bounded length, and equal ones at one address. */
#pragma once

#include "base/intern.h"

/* Longer text is cut and ends in "...". */
#define PROFILE_MAX_TEXT 4096

/* NULL becomes "". Unless `may_grow`, a text that is not in the pool yet fails with -ENOSPC. */
int text_pool_keep(struct intern *pool, const char *text, bool may_grow, const char **ret);

/* The same for any other key, which is kept as it is. */
static inline int intern_keep(struct intern *set, const void *key, size_t size, bool may_grow,
			      uint32_t *ret_id)
{
	if (may_grow)
		return intern_add(set, key, size, ret_id) < 0 ? -ENOMEM : 0;
	return intern_find(set, key, size, ret_id) ? 0 : -ENOSPC;
}
