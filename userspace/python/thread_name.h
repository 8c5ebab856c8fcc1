/* The names that Python's threading module gave to threads. */
#pragma once

#include "base/memory_reader.h"
#include "python/interpreter.h"

/* `ident` is threading.get_ident(), which is the thread state's thread_id. */
typedef void (*thread_name_callback)(void *context, uint64_t ident, const char *name);

/*
 * Calls back for each thread in threading._active whose name can be read safely. `bias` turns the
 * interpreter's file addresses into the process's. The work is bounded, whatever the memory holds.
 */
int python_thread_names(struct memory_reader *memory, const struct interpreter *interpreter, uint64_t bias,
			thread_name_callback callback, void *context);
