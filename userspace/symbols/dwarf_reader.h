/*
 * Source positions and inlined calls, by libdw. This runs in a sandbox, and frees nothing.
 *
 * A request is an array of sorted addresses. The reply has, for each, a uint32_t size and that many bytes:
 * for each function at the address, outermost first, its symbol, its file and its line as three strings that
 * end in NUL.
 */
#pragma once

#include "symbols/sandbox.h"

#define MAX_INLINE_DEPTH 32

/* The descriptors are those of the file and of its supplement, if it has one. */
void *dwarf_reader_open(const int fds[SANDBOX_FILES]);
void dwarf_reader_answer(void *context, const struct buffer *request, struct buffer *reply);
