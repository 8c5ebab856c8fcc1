/* The credentials for one backend. No message ever quotes them. */
#pragma once

#include "base/buffer.h"
#include "base/failure.h"

#define CREDENTIALS_MAX_FILE_SIZE 16384

/* A zeroed one is empty. */
struct credentials {
	struct buffer header; /* "Authorization: ..." */
	struct buffer secret; /* the password or the token, as written */
};

/*
 * Takes one line: "USER:PASSWORD", "TOKEN", or "Bearer TOKEN" for a token with a colon in it. On failure,
 * which is -EINVAL for any other text, `credentials` stay as they were.
 */
int credentials_parse(struct credentials *credentials, const char *text, size_t size);
int credentials_read(struct credentials *credentials, const char *path, struct failure *failure);
/* Into empty `credentials`. */
int credentials_copy(struct credentials *credentials, const struct credentials *from);
/* Suits _cleanup_(). */
void credentials_clear(struct credentials *credentials);

/* Whether a server's words repeat a part of the secret, plain or as it was sent. */
bool credentials_appear_in(const struct credentials *credentials, const char *text);
