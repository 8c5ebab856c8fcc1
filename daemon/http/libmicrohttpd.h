/* The functions of libmicrohttpd that the listener uses: mhd.run() is MHD_run(). */
#pragma once

#include <microhttpd.h>

#include "base/failure.h"

#define MHD_FUNCTIONS(X)               \
	X(start_daemon)                \
	X(stop_daemon)                 \
	X(get_daemon_info)             \
	X(get_timeout)                 \
	X(run)                         \
	X(get_connection_info)         \
	X(lookup_connection_value_n)   \
	X(suspend_connection)          \
	X(resume_connection)           \
	X(create_response_from_buffer) \
	X(add_response_header)         \
	X(queue_response)              \
	X(destroy_response)

extern struct mhd_functions {
#define MEMBER(name) typeof(MHD_##name) *(name);
	MHD_FUNCTIONS(MEMBER)
#undef MEMBER
} mhd;

/* Fills `mhd` in. */
int libmicrohttpd_load(struct failure *failure);
