/* Where one build of CPython keeps what the frame walker reads. Members are byte offsets unless noted. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

/* The offset of something that this version does not have. */
#define PYTHON_ABSENT 0xffffffffU

/* Bits of a str's state, counted from `str_kind_shift`. */
#define STR_KIND 7
#define STR_COMPACT 8
#define STR_ASCII 16
/* The kind of a byte string, which no state can give. */
#define STR_BYTES 8

/* Bits of tp_flags. */
#define TYPE_INLINE_VALUES (1U << 2) /* from 3.13 */
#define TYPE_MANAGED_DICT (1U << 4) /* from 3.11 */
#define TYPE_IMMUTABLE (1U << 8) /* from 3.10 */
#define TYPE_HEAP (1U << 9)
#define TYPE_WORD_INT (1U << 23) /* in 2.7 */
#define TYPE_INT (1U << 24)
#define TYPE_LIST (1U << 25)
#define TYPE_TUPLE (1U << 26)
#define TYPE_BYTES (1U << 27)
#define TYPE_STR (1U << 28)
#define TYPE_DICT (1U << 29)

/* What offsets cannot say about a series. userspace/python/fields.c knows which series have which. */
enum python_trait {
	PYTHON_LOOSE_GLOBALS = 1 << 0, /* there are separate variables in place of _PyRuntime */
	PYTHON_PUBLISHES_OFFSETS = 1 << 1, /* _PyRuntime begins with _Py_DebugOffsets */
	PYTHON_KEEPS_COMMAND_LINE = 1 << 2, /* in sys.orig_argv */
	PYTHON_PRIVATE_THREAD_NAME = 1 << 3, /* threading.Thread has __name for _name */

	PYTHON_LOOP_IS_EVAL_FRAME_EX = 1 << 4, /* later that function only calls the evaluation loop */
	PYTHON_GIL_IS_SEMAPHORE = 1 << 5, /* allocated with the second thread, and again in a forked child */
	PYTHON_KEEPS_DEAD_THREADS = 1 << 6, /* a forked child still lists its parent's threads */
	PYTHON_COUNTS_CODE_UNITS = 1 << 7, /* f_lasti needs doubling to become a frame's offset */
	PYTHON_ENTRY_FRAMES = 1 << 8, /* each call of the loop puts a frame of its own in the chain */
	PYTHON_INLINE_GENERATORS = 1 << 9, /* a generator may be resumed without a new call of the loop */
	PYTHON_INIT_SHIMS = 1 << 10, /* a hidden frame may lie between a class and its __init__ */
	PYTHON_BOTTOM_FRAME = 1 << 11, /* a thread state holds a frame that ends its chain */

	PYTHON_BYTE_STRINGS = 1 << 12, /* a str is what later series call bytes */
	PYTHON_WORD_INTS = 1 << 13, /* an int is a C long */
	PYTHON_FLAT_DICTS = 1 << 14, /* a dict is one hash table of entries, with no index */
	PYTHON_TAGGED_INTS = 1 << 15, /* an int's count of digits sits above three bits of flags */
	PYTHON_LOG_INDEX_SIZE = 1 << 16, /* a dict gives the size of its hash index as a logarithm */
	PYTHON_MANAGED_DICTS = 1 << 17, /* an instance may keep bare values in place of a dict */
	PYTHON_VALUES_POINTER = 1 << 18, /* a pointer to them lies before the dict's */
	PYTHON_TAGGED_VALUES = 1 << 19, /* that pointer takes the place of the dict's, less one */

	PYTHON_HAS_TASKS = 1 << 20, /* its objects are read in the walkers, for tasks and labels */
	PYTHON_PREFERS_SIPHASH13 = 1 << 21, /* earlier series hash a str with SipHash-2-4 */
	PYTHON_COUNTS_STACK =
		1 << 22, /* a frame gives the top of its value stack as a count, not a pointer */
	PYTHON_TASK_COUNTS_FIRST = 1 << 23, /* a task has a word of counts before `fut_waiter` */
	PYTHON_TASK_RINGS = 1 << 24, /* tasks are linked in rings, and not kept in a set */
	PYTHON_AWAITS_UNDER_INDEX = 1 << 25, /* what a frame awaits is second from the top of its stack */

	PYTHON_EARLY_REPRS = 1 << 26, /* as in `bytearray(b'')` for a subclass, and `KeyError('k',)` */
	PYTHON_ESCAPES_BYTEARRAY_QUOTES = 1 << 27, /* also those that need no escape */
	PYTHON_PARKS_THREADS = 1 << 28, /* some locks are a PyMutex, whose waiters each have a semaphore */
	PYTHON_RESTARTS_CODE_VERSIONS = 1 << 29, /* each interpreter counts co_version from the start */
};

/* How a build hashes a str. */
enum text_hash {
	HASH_SIPHASH13,
	HASH_SIPHASH24,
	HASH_FNV,
};

/* How a code object maps instructions to lines. */
enum line_format {
	LINES_UNKNOWN,
	LINES_UNSIGNED_LNOTAB,
	LINES_LNOTAB,
	LINES_RANGES,
	LINES_LOCATIONS,
	LINE_FORMATS,
};

struct python_layout {
	__u32 traits; /* enum python_trait */
	__u16 line_format; /* enum line_format */
	__u16 pointer_size;

	__u32 interpreter_next;
	__u32 interpreter_threads;
	__u32 interpreter_gil; /* the pointer ceval.gil, from 3.12 */
	__u32 interpreter_collecting; /* the int gc.collecting, from 3.9 */
	__u32 interpreter_code_counter; /* the uint32 func_state.next_version, from 3.13 */

	__u32 gil_holder; /* last_holder */
	__u32 gil_locked;
	__u32 gil_size; /* sizeof(struct _gil_runtime_state), or of a semaphore */

	__u32 thread_next;
	__u32 thread_interpreter;
	__u32 thread_id;
	__u32 thread_frame; /* `frame` up to 3.10, `cframe` in 3.11 and 3.12, then `current_frame` */

	__u32 cframe_frame; /* 3.11 and 3.12 only */
	__u32 cframe_previous;

	/* PyFrameObject up to 3.10, then _PyInterpreterFrame. */
	__u32 frame_previous;
	__u32 frame_code;
	__u32 frame_instruction; /* the int f_lasti up to 3.10, then the pointer prev_instr or instr_ptr */
	__u32 frame_executing; /* the char f_executing, in 3.9 only */
	__u32 frame_owner; /* from 3.11 */
	__u32 frame_bytecode_copy; /* the int32 tlbc_index, in free-threaded builds from 3.14 */
	__u32 generator_link; /* from 3.12: how far gi_exc_state.previous_item lies before gi_iframe */

	__u32 object_type;
	__u32 object_size; /* ob_size, of bytes and from 3.11 of code objects */

	__u32 code_name; /* co_qualname from 3.11, co_name before */
	__u32 code_file;
	__u32 code_lines; /* co_lnotab or co_linetable */
	__u32 code_first_line;
	__u32 code_version; /* the uint32 co_version, from 3.12 */
	__u32 code_bytecode; /* co_code_adaptive, from 3.11 */
	__u32 code_bytecode_copies; /* the pointer co_tlbc; a _PyCodeArray's entries follow one word */

	__u32 bytes_data;

	__u32 str_length;
	__u32 str_state;
	__u32 str_kind_shift; /* the bit where `kind` starts; `compact` and `ascii` follow its 3 */
	__u32 str_ascii_data; /* sizeof(PyASCIIObject), or where a byte string's bytes are */
	__u32 str_compact_data; /* sizeof(PyCompactUnicodeObject), and a legacy string's pointer */
};

/*
 * The same for the objects that lead to thread names, tasks and labels. A layout may lack any of them. What
 * directly follows an object's header in every release is not listed.
 */
struct python_objects {
	__u32 interpreter_modules;
	__u32 thread_context;
	__u32 thread_context_version; /* the uint64 context_ver */
	__u32 thread_gil_entries; /* the int gilstate_counter */
	__u32 thread_dict, thread_running_loop; /* asyncio keeps its loop in the first up to 3.12 */
	__u32 thread_task; /* asyncio_running_task, from 3.14 */

	__u32 type_flags, type_basic_size, type_dict_offset, type_shared_keys;
	__u32 type_dict, type_mro, type_version;
	__u32 managed_dict; /* from 3.11: how far before an instance the pointer to its dict lies */

	__u32 dict_mask, dict_table; /* of a flat dict */
	__u32 dict_keys, dict_values;
	__u32 keys_index_size; /* dk_size up to 3.10, then dk_log2_index_bytes */
	__u32 keys_kind, keys_count, keys_indices;
	__u32 values_items, values_valid;

	__u32 tuple_items;
	__u32 variable_hash; /* of a ContextVar */
	__u32 function_code, function_closure;

	__u32 code_flags;
	__u32 code_local_names; /* co_varnames up to 3.10, then co_localsplusnames */
	__u32 code_cell_names, code_free_names, code_instructions; /* up to 3.10 */
	__u32 code_free_count; /* the int co_nfreevars, from 3.11 */

	__u32 frame_locals;
	__u32 frame_stack; /* the pointer f_valuestack, in 3.10 only. Later counts start from the locals. */
	__u32 frame_stack_top;
	__u32 frame_state; /* in 3.10 only */
	__u32 generator_frame; /* the pointer gi_frame up to 3.10, then gi_iframe itself */
	__u32 generator_state; /* from 3.11 */
	__u32 state_suspended, state_running; /* not offsets, but values of those states as a byte */
};

/* An interpreter's global variables: addresses in its file, or in a process. 0 where there is none. */
struct python_globals {
	__u64 interpreters; /* the pointer to the first interpreter */
	__u64 current_thread; /* _PyThreadState_Current: up to 3.6, which may hide its interpreter list */
	__u64 gil_pointer; /* interpreter_lock, in 2.7 */
	__u64 code_type; /* PyCode_Type */
	__u64 gil; /* the one struct _gil_runtime_state of 3.7 to 3.11 */
	__u64 collecting; /* the one gc.collecting of 3.7 and 3.8 */
	__u64 code_counter; /* _Py_next_func_version, in 3.12. Stripping hides it. */
	__u64 hash_secret; /* _Py_HashSecret. 0 unless the walkers can read this interpreter's objects. */
};

/* A compiler may move the evaluation loop's rare paths away from the rest, and BOLT then splits that again. */
#define LOOP_PARTS 3

/* Where the loop's code is, counted from its entry. The first part holds the entry, and spare ones are empty. */
struct python_loop {
	struct {
		__s32 start;
		__u32 size;
	} parts[LOOP_PARTS];
};

static inline __attribute__((always_inline)) bool python_loop_holds(const struct python_loop *loop,
								    __u64 distance)
{
	for (int i = 0; i < LOOP_PARTS; i++)
		if (distance - loop->parts[i].start < loop->parts[i].size)
			return true;
	return false;
}
