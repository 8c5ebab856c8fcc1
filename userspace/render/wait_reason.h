/* Why a thread is off the CPU, as far as its stacks show. */
#pragma once

#include "profile/thread_labels.h"
#include "stacks/tally.h"

/* What being in a kernel function says about a wait. The strongest sign in a stack decides. */
enum wait_sign {
	SIGN_NONE,
	SIGN_SCHEDULER, /* frames below it are the tracing's own */
	SIGN_POLL,
	SIGN_EPOLL,
	SIGN_NETWORK,
	SIGN_SLEEP,
	SIGN_LOCK,
	SIGN_CHILD,
	SIGN_DISK,
};

enum wait_sign wait_sign_of(const char *kernel_function);

/* `signs` has an enum wait_sign for each kernel frame, and `roles` an enum role for each native one. */
enum wait_reason wait_reason_of(const struct raw_stack *stack, const uint8_t *signs, const uint8_t *roles);
