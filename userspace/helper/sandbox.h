/* Confines the process that parses, so that a file which takes it over gains nothing else. */
#pragma once

#include <stddef.h>

#define SANDBOX_KEEPS_CAPABILITIES 1

/*
 * Gives up every capability. Afterwards the process can use only the descriptors that it has or is sent, and
 * `memory` more bytes. Any other system call fails with EPERM. It must have one thread.
 * Returns SANDBOX_KEEPS_CAPABILITIES if all went well but that giving those up was refused.
 */
int sandbox_enter(size_t memory);
