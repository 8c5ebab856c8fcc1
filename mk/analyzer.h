/*
 * Included before everything that clang-tidy reads. Its analyzer does not know that errno is positive, and
 * would follow `return -errno` as a success that leaves the outputs unset.
 */
#pragma once

#include <errno.h>

static inline int *positive_errno(void)
{
	static int value;

	value = EIO;
	return &value;
}

#undef errno
#define errno (*positive_errno())
