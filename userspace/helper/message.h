/* Messages of any size, with descriptors, over a stream socket that may or may not block. */
#pragma once

#include "base/buffer.h"

#define MESSAGE_FDS 3
#define MAX_BODY_SIZE ((uint32_t)32 << 20)

struct message {
	struct message_header {
		uint32_t type;
		int32_t status;
		uint32_t size; /* of the body; this and the next are set by message_send() */
		uint32_t has_fds; /* a bit for each */
	} header;
	int fds[MESSAGE_FDS]; /* or -1 */
	struct buffer body;
	size_t done; /* the bytes sent or received so far */
};

#define EMPTY_MESSAGE ((struct message){ .fds = { -1, -1, -1 } })

/*
 * After -EAGAIN, call these again with the same message. The end of the stream is -EPIPE. Receiving needs an
 * empty message, and sets its status to -EMFILE if there was no room for its descriptors.
 */
int message_send(int socket, struct message *message);
int message_receive(int socket, struct message *message);

/* Closes the descriptors and empties the message. Suits _cleanup_(). */
void message_clear(struct message *message);
