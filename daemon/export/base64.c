#include "daemon/export/base64.h"

#include <resolv.h>

void base64_append(struct buffer *out, const void *data, size_t size)
{
	size_t length = (size + 2) / 3 * 4;
	char *text = buffer_extend(out, length);

	/* It also writes a NUL, for which a buffer always has room. */
	if (text)
		b64_ntop(data, size, text, length + 1);
}
