#include "python/thread_name.h"

#include "python/object.h"

/* A thread takes about 40 reads, so this names some 5,000. */
#define READ_LIMIT 200000
#define NAME_LIMIT 128 /* characters */

int python_thread_names(struct memory_reader *memory, const struct interpreter *interpreter, uint64_t bias,
			thread_name_callback callback, void *context)
{
	_cleanup_(buffer_clear) struct buffer name = { 0 };
	struct heap heap = { memory, interpreter, READ_LIMIT };
	uint64_t modules, threading, key, thread, ident;
	struct dict_cursor active;

	if (!interpreter->supported)
		return -EOPNOTSUPP;

	/* A subinterpreter's own threading module calls whatever thread imported it MainThread. */
	modules = heap_modules(&heap, bias);
	if (!modules)
		return -ENODATA;

	threading = heap_item(&heap, modules, "threading");
	active = heap_dict(&heap, heap_attribute(&heap, threading, "_active"));
	while (heap_dict_next(&heap, &active, &key, &thread)) {
		buffer_truncate(&name, 0);
		if (heap_integer(&heap, key, &ident) &&
		    heap_text(&heap, heap_attribute(&heap, thread, "_name"), NAME_LIMIT, &name) && name.size)
			callback(context, ident, name.data);
	}
	return buffer_status(&name);
}
