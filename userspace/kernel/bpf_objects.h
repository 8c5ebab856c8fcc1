/* The BPF objects that are built into the program. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The one for the running kernel's architecture, or NULL. */
const void *bpf_object_for_kernel(size_t *ret_size);
bool kernel_is_32_bit(void);
