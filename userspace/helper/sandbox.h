/* Confines the process that parses, so that a file which takes it over gains nothing else. */
#pragma once

#include <stddef.h>

/*
 * Gives up every capability. Afterwards the process can use only the descriptors that it has or is sent, and
 * `memory` more bytes. Any other system call fails with EPERM. It must have one thread.
 */
int sandbox_enter(size_t memory);
