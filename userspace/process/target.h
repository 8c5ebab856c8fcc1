/* Works out what the stack walkers need to know about a process. */
#pragma once

#include "process/address_space.h"

/* Starts the description afresh. */
void target_describe_machine(struct target *target, const struct space *space);
void target_describe_python(struct target *target, const struct interpreter *interpreter, uint64_t bias);
/* For a program that may end its interpreter and begin another, which would give out the same code versions. */
void target_allow_for_restarts(struct target *target);
