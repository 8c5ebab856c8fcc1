#include "python/interpreter.h"

#include <stdarg.h>
#include <string.h>

#include "python/accessor.h"
#include "python/eval_loop.h"
#include "python/fields.h"

/* How much of .rodata is searched for a string, and in what steps. */
#define SEARCH_LIMIT (32 << 20)
#define SEARCH_STEP (16 << 10)

/* How _Py_DebugOffsets begins in every version. */
struct debug_header {
	char cookie[8];
	uint64_t version;
	uint64_t free_threaded;
};

/* Before Py_Version, each minor version is known by a symbol that it was the first to export. */
static const struct {
	const char *symbol;
	unsigned minor;
} first_exports[] = {
	{ "PyCodec_Unregister", 10 }, { "PyThreadState_GetFrame", 9 },	 { "PyCode_NewWithPosOnlyArgs", 8 },
	{ "_PyRuntime", 7 },	      { "_PyEval_EvalFrameDefault", 6 },
};

/* 0 if the file does not define it. */
static uint64_t address_of(struct object_file *file, const char *symbol)
{
	uint64_t address;

	return object_file_lookup(file, symbol, &address, NULL) < 0 ? 0 : address;
}

/*
 * Shows `visit` each short string in .rodata that begins with `prefix`, until it returns true. Returns 1 then,
 * 0 at the end, or an error.
 */
static int search_strings(struct object_file *file, const char *prefix,
			  bool (*visit)(const char *text, void *context), void *context)
{
	char chunk[SEARCH_STEP + VERSION_SIZE];
	uint64_t address, size;

	if (object_file_section(file, ".rodata", &address, &size) < 0 || size > SEARCH_LIMIT)
		return -ENOENT;

	for (uint64_t done = 0; done < size; done += SEARCH_STEP) {
		size_t length = MIN(size - done, sizeof(chunk));
		const char *end = chunk + length;
		int r = object_file_read(file, address + done, chunk, length);

		if (r < 0)
			return r;
		for (const char *at = chunk; (at = memmem(at, end - at, prefix, strlen(prefix))); at++)
			if (memchr(at, 0, MIN(end - at, VERSION_SIZE)) && visit(at, context))
				return 1;
	}
	return 0;
}

static bool is_second_release(const char *text, void *context)
{
	uint32_t *known = context, version = version_parse(text);

	if (!version_same_series(version, *known))
		return false;
	/* Only a bare minor version has no release level. */
	if (*known & 0xff && *known != version)
		return true;
	*known = version;
	return false;
}

/* The one release of that minor version which the file's strings name. Otherwise `minor_version` again. */
static uint32_t search_release(struct object_file *file, uint32_t minor_version)
{
	uint32_t found = minor_version;
	char prefix[VERSION_SIZE];

	version_format(minor_version, prefix);
	return search_strings(file, prefix, is_second_release, &found) == 0 ? found : minor_version;
}

static bool names_siphash(const char *text, void *context)
{
	bool is_newer = strcmp(text, "siphash13") == 0;

	if (!is_newer && strcmp(text, "siphash24") != 0)
		return false;
	*(enum text_hash *)context = is_newer ? HASH_SIPHASH13 : HASH_SIPHASH24;
	return true;
}

/* A build has the name of its hash, for sys.hash_info. One that was cross-compiled often has FNV. */
static enum text_hash find_text_hash(struct object_file *file, const struct python_layout *layout)
{
	enum text_hash hash = layout->traits & PYTHON_PREFERS_SIPHASH13 ? HASH_SIPHASH13 : HASH_SIPHASH24;

	return search_strings(file, "siphash", names_siphash, &hash) == 0 ? HASH_FNV : hash;
}

/* 0 for a version before 3.6, other than 2.7. */
static uint32_t read_version(struct object_file *file)
{
	uint64_t address = address_of(file, "Py_Version");
	uint32_t version;

	if (address)
		return object_file_read(file, address, &version, sizeof(version)) < 0 ? 0 : version;

	for (size_t i = 0; i < ARRAY_SIZE(first_exports); i++)
		if (address_of(file, first_exports[i].symbol))
			return search_release(file, VERSION_OF(3, first_exports[i].minor));
	/* Capsules came with 2.7 and 3.1, and PyInt went with 3.0. */
	if (address_of(file, "PyCapsule_New") && address_of(file, "PyInt_FromLong"))
		return search_release(file, VERSION_OF(2, 7));
	return 0;
}

static struct build read_build(struct object_file *file)
{
	return (struct build){
		.version = read_version(file),
		.machine = object_file_machine(file),
		.pointer_size = object_file_pointer_size(file),
		.free_threaded = address_of(file, "_Py_DecRefShared"),
		.debug = address_of(file, "_Py_NegativeRefcount"),
		/* This option stopped widening every object in 3.13, and the symbols went with that. */
		.trace_refs = address_of(file, "PyModule_Create2TraceRefs") ||
			      address_of(file, "Py_InitModule4TraceRefs") ||
			      address_of(file, "Py_InitModule4TraceRefs_64"),
	};
}

static int apply_debug_offsets(struct object_file *file, uint64_t runtime, struct layout *layout)
{
	uint8_t bytes[DEBUG_OFFSETS_SIZE];
	struct debug_header header;
	int r = object_file_read(file, runtime, bytes, sizeof(bytes));

	if (r < 0)
		return r;

	memcpy(&header, bytes, sizeof(header));
	if (memcmp(header.cookie, "xdebugpy", sizeof(header.cookie)) != 0 ||
	    header.version != layout->build.version || header.free_threaded != layout->build.free_threaded)
		return -EBADMSG;
	return layout_apply_published(layout, bytes);
}

/* Stripping hides a static variable, but an exported function that does little else gives it away. Or 0. */
static uint64_t find_static(struct object_file *file, const char *variable, const char *function)
{
	uint64_t address = address_of(file, variable), start = address_of(file, function);
	uint8_t code[ACCESSOR_SIZE];

	if (address || !start || object_file_read(file, start, code, sizeof(code)) < 0)
		return address;
	return accessor_variable(object_file_machine(file), code, start);
}

static uint64_t inside(uint64_t base, uint32_t offset)
{
	return offset == PYTHON_ABSENT ? 0 : base + offset;
}

static struct python_globals find_globals(struct object_file *file, const struct offsets *offsets,
					  uint64_t runtime)
{
	struct python_globals globals = {
		.interpreters = inside(runtime, offsets->runtime_interpreters),
		.code_type = address_of(file, "PyCode_Type"),
		.gil = inside(runtime, offsets->runtime_gil),
		.collecting = inside(runtime, offsets->runtime_collecting),
	};

	if (offsets->walker.traits & PYTHON_LOOSE_GLOBALS) {
		globals.interpreters = find_static(file, "interp_head", "PyInterpreterState_Head");
		globals.current_thread = address_of(file, "_PyThreadState_Current");
	}
	if (offsets->walker.code_version != PYTHON_ABSENT &&
	    !(offsets->walker.traits & PYTHON_RESTARTS_CODE_VERSIONS))
		globals.code_counter = address_of(file, "_Py_next_func_version");
	if (offsets->walker.traits & PYTHON_GIL_IS_SEMAPHORE)
		globals.gil_pointer = find_static(file, "interpreter_lock", "PyEval_ReleaseLock");
	return globals;
}

static _printf_(2, 3) void refuse(struct interpreter *interpreter, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(interpreter->problem, sizeof(interpreter->problem), format, arguments);
	va_end(arguments);
}

static const char *origin_of(const struct layout *layout)
{
	if (layout->offsets.walker.traits & PYTHON_PUBLISHES_OFFSETS)
		return layout->from_user ? "the user's, and the interpreter's own _Py_DebugOffsets" :
					   "built in, and the interpreter's own _Py_DebugOffsets";
	return layout->from_user ? "the user's" : "built in";
}

static void describe_cpython(const struct layout_set *layouts, struct object_file *file,
			     struct interpreter *out)
{
	struct build build = read_build(file);
	uint64_t runtime = 0, runtime_size = 0;
	struct python_globals globals;
	char number[VERSION_SIZE];
	struct layout layout;

	if (!build.version) {
		strcpy(out->version, "before 3.6");
		refuse(out, "CPython before 3.6 is not supported, except for 2.7");
		return;
	}

	version_format(build.version, number);
	snprintf(out->version, sizeof(out->version), "%s%s", number, build.free_threaded ? "t" : "");

	object_file_lookup(file, "_PyRuntime", &runtime, &runtime_size);
	if (layout_set_choose(layouts, &build, runtime_size, &layout) < 0) {
		refuse(out,
		       "no layout is known for CPython %s%s; make one with offsets/generate.py and pass "
		       "--layouts",
		       out->version, build.trace_refs ? " built with Py_TRACE_REFS" : "");
		return;
	}

	if (layout.offsets.walker.traits & PYTHON_PUBLISHES_OFFSETS && runtime &&
	    apply_debug_offsets(file, runtime, &layout) < 0) {
		refuse(out, "the _Py_DebugOffsets of this CPython %s do not fit its layout", out->version);
		return;
	}

	globals = find_globals(file, &layout.offsets, runtime);
	if (!globals.code_type || !(runtime || globals.current_thread)) {
		refuse(out, "this CPython %s has no symbols for its runtime state", out->version);
		return;
	}

	out->supported = true;
	snprintf(out->origin, sizeof(out->origin), "%s", origin_of(&layout));
	out->untested = layout.untested;
	out->layout = layout.offsets.walker;
	out->objects = layout.offsets.objects;
	out->details = layout.offsets.details;
	out->minor = build.version >> 16;
	out->debug = build.debug;
	out->free_threaded = build.free_threaded;
	out->globals = globals;
	out->runtime = runtime;
	if (fields_reach_objects(&layout)) {
		out->globals.hash_secret = address_of(file, "_Py_HashSecret");
		out->text_hash = find_text_hash(file, &out->layout);
	}
	eval_loop_find(file, out);
}

int interpreter_identify(const struct layout_set *layouts, struct object_file *file, struct interpreter *ret)
{
	/* Functions, because a program that merely uses libpython may hold copies of its variables. */
	if (address_of(file, "Py_GetVersion")) {
		*ret = (struct interpreter){ 0 };
		describe_cpython(layouts, file, ret);
		return 1;
	}
	if (address_of(file, "pypy_setup_home")) {
		*ret = (struct interpreter){ .version = "PyPy",
					     .problem = "PyPy is not supported, only CPython" };
		return 1;
	}
	return 0;
}

static void move(__u64 *address, uint64_t distance)
{
	if (*address)
		*address += distance;
}

struct python_copies interpreter_find_copies(struct object_file *program)
{
	/* A program that is an interpreter itself has originals, not copies. */
	if (address_of(program, "Py_GetVersion"))
		return (struct python_copies){};
	return (struct python_copies){
		.code_type = address_of(program, "PyCode_Type"),
		.current_thread = address_of(program, "_PyThreadState_Current"),
		.runtime = address_of(program, "_PyRuntime"),
	};
}

void interpreter_adopt_copies(struct interpreter *interpreter, uint64_t bias,
			      const struct python_copies *copies, uint64_t program_bias)
{
	struct python_globals *globals = &interpreter->globals;
	uint64_t rebase = program_bias - bias;

	if (copies->code_type)
		globals->code_type = copies->code_type + rebase;
	if (copies->current_thread && globals->current_thread)
		globals->current_thread = copies->current_thread + rebase;
	if (copies->runtime && interpreter->runtime) {
		uint64_t distance = copies->runtime + rebase - interpreter->runtime;

		move(&globals->interpreters, distance);
		move(&globals->gil, distance);
		move(&globals->collecting, distance);
		interpreter->runtime += distance;
	}
}
