/* The names that Python's threading module gave to threads. */
#pragma once

#include "base/memory_reader.h"
#include "python/interpreter.h"

struct thread_name_query {
	uint64_t bias; /* turns the interpreter's file addresses into the process's */
	/* The address of threading._active. If it is 0 it is found, and may be kept for the next query. */
	uint64_t registry;

	const uint64_t *idents; /* as from threading.get_ident(), which is the thread state's thread_id */
	size_t count;
	/* For each whose name can be read safely. */
	void (*callback)(void *context, size_t index, const char *name);
	void *context;
	/* Stands for sys.modules as it was when it lacked threading, or is 0. It may be kept likewise. */
	uint64_t searched;
};

/* Other threads than those asked about add nothing to the work, which is bounded whatever the memory holds. */
int python_thread_names(struct memory_reader *memory, const struct interpreter *interpreter,
			struct thread_name_query *query);
