/* Base64 as in RFC 4648, with padding. */
#pragma once

#include "base/buffer.h"

void base64_append(struct buffer *out, const void *data, size_t size);
