#include "python/thread_name.h"

#include "python/object.h"

/* A thread takes about 40 reads, so this names some 5,000. */
#define READ_LIMIT 200000
#define NAME_LIMIT 128 /* characters */

/* A subinterpreter has a threading module of its own, which calls whatever thread imported it MainThread. */
static uint64_t main_interpreter(struct heap *heap, uint64_t bias)
{
	const struct python_globals *globals = &heap->interpreter->globals;
	const struct python_layout *layout = &heap->interpreter->layout;
	uint64_t state, next;

	if (globals->interpreters)
		state = heap_pointer(heap, globals->interpreters + bias, 0);
	else
		state = heap_pointer(heap, heap_pointer(heap, globals->current_thread + bias, 0),
				     layout->thread_interpreter);

	/* New interpreters go to the front of the list. */
	while ((next = heap_pointer(heap, state, layout->interpreter_next)))
		state = next;
	return state;
}

int python_thread_names(struct memory_reader *memory, const struct interpreter *interpreter, uint64_t bias,
			thread_name_callback callback, void *context)
{
	_cleanup_(buffer_clear) struct buffer name = { 0 };
	struct heap heap = { memory, interpreter, READ_LIMIT };
	uint64_t modules, threading, key, thread, ident;
	struct dict_cursor active;

	if (!interpreter->supported)
		return -EOPNOTSUPP;

	modules =
		heap_pointer(&heap, main_interpreter(&heap, bias), interpreter->objects.interpreter_modules);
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
