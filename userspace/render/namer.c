#include "render/namer.h"

#include "python/code.h"
#include "render/role.h"
#include "render/wait_reason.h"
#include "symbols/perf_map.h"

#define MARKER_JIT "[jit]"
#define MARKER_UNKNOWN "[unknown]"
#define MAX_PROLOGUE 512

/* Consecutive addresses of one module. */
struct batch {
	struct namer *namer;
	struct module *module;
	struct place *places;
	const uint64_t *addresses; /* as the source of symbols knows them */
};

struct python_name {
	uint32_t frame;
	enum name_fault fault;
};

static void places_clear(struct places *places)
{
	array_clear(&places->addresses);
	map_clear(&places->by_address);
	free(TAKE_PTR(places->places));
}

void namer_clear(struct namer *namer)
{
	places_clear(&namer->native);
	places_clear(&namer->kernel);
	array_clear(&namer->frames);
	intern_clear(&namer->python);
	buffer_clear(&namer->scratch);
}

int namer_marker(struct namer *namer, const char *marker, uint32_t *ret_id)
{
	return profile_add_frame(namer->profile, &(struct frame){ .kind = FRAME_MARKER, .name = marker },
				 ret_id);
}

static int add_frame(struct namer *namer, struct place *place, const struct frame *frame)
{
	uint32_t id;
	int r = profile_add_frame(namer->profile, frame, &id);

	if (r < 0)
		return r;
	if (!place->count++)
		place->first = namer->frames.count;
	return array_push(&namer->frames, id);
}

static int on_native_symbol(void *context, size_t index, const struct symbol *chain, size_t length)
{
	const struct batch *batch = context;
	struct module *module = batch->module;
	struct place *place = &batch->places[index];
	int r = 0;

	place->meaning = role_of(module, batch->addresses[index], chain->name);
	if (module->generated && !chain->name)
		return 0;

	for (size_t i = 0; i < length && r == 0; i++)
		r = add_frame(batch->namer, place,
			      &(struct frame){
				      .kind = FRAME_NATIVE,
				      .name = chain[i].name,
				      .module = module->path,
				      .build_id = module->file ? object_file_build_id(module->file) : NULL,
				      .file = chain[i].file,
				      .line = chain[i].line,
				      .address = chain[i].name ? 0 : chain[i].start,
				      .inlined = i > 0,
			      });
	return r;
}

static int resolve(struct batch *batch, size_t count)
{
	const struct module *module = batch->module;
	const struct symbol_options options = { { module->root_fd, module->path, batch->namer->debuginfod,
						  NULL },
						.names_only = batch->namer->names_only };

	if (module->file)
		return symbols_resolve(module->file, &options, batch->addresses, count, on_native_symbol,
				       batch);
	if (module->generated && module->root_fd >= 0)
		return perf_map_resolve(module->root_fd, module->inner_pid, module->owner, false,
					batch->addresses, count, on_native_symbol, batch);
	return 0;
}

static int name_module(struct namer *namer, const uint64_t *codes, struct place *places, size_t count)
{
	_cleanup_free_ uint64_t *addresses = calloc(count, sizeof(*addresses));
	struct module *module = module_of(namer->modules, codes[0]);
	struct batch batch = { namer, module, places, addresses };
	int r = 0;

	if (!addresses)
		return -ENOMEM;
	for (size_t i = 0; module && i < count; i++)
		addresses[i] = module->base + (uint32_t)codes[i];

	/* A file that cannot be read any more costs only its names. */
	if (module && resolve(&batch, count) == -ENOMEM)
		return -ENOMEM;

	for (size_t i = 0; i < count && r == 0; i++) {
		if (places[i].count)
			continue;
		if (module && !module->generated)
			r = on_native_symbol(&batch, i, &(struct symbol){ .start = addresses[i] }, 1);
		else
			r = add_frame(namer, &places[i],
				      &(struct frame){ FRAME_MARKER,
						       .name = module ? MARKER_JIT : MARKER_UNKNOWN });
	}
	return r;
}

static int name_native(struct namer *namer)
{
	const address_set *codes = &namer->native.addresses;
	int r = 0;

	for (size_t first = 0, end = 0; first < codes->count && r == 0; first = end) {
		while (end < codes->count && codes->items[end] >> 32 == codes->items[first] >> 32)
			end++;
		r = name_module(namer, codes->items + first, namer->native.places + first, end - first);
	}
	return r;
}

static int on_kernel_symbol(void *context, size_t index, const struct symbol *chain, _unused_ size_t length)
{
	struct namer *namer = context;
	struct place *place = &namer->kernel.places[index];

	place->meaning = wait_sign_of(chain->name);
	return chain->name ? add_frame(namer, place, &(struct frame){ FRAME_KERNEL, .name = chain->name }) :
			     0;
}

static int name_kernel(struct namer *namer)
{
	const address_set *addresses = &namer->kernel.addresses;

	if (addresses->count && kernel_symbols_resolve(namer->kernel_symbols, addresses->items,
						       addresses->count, on_kernel_symbol, namer) == -ENOMEM)
		return -ENOMEM;
	return 0;
}

static int index_places(struct places *places)
{
	places->places = calloc(places->addresses.count + 1, sizeof(*places->places));
	if (!places->places)
		return -ENOMEM;

	for (size_t i = 0; i < places->addresses.count; i++)
		if (map_put(&places->by_address, places->addresses.items[i], &places->places[i]) < 0)
			return -ENOMEM;
	return 0;
}

int namer_prepare(struct namer *namer, const struct tally *tally)
{
	namer->python.value_size = sizeof(struct python_name);
	return IN_TURN(tally_addresses(tally, &namer->native.addresses, &namer->kernel.addresses),
		       index_places(&namer->native), index_places(&namer->kernel), name_native(namer),
		       name_kernel(namer));
}

/* The instructions that make a function's cells come before any that has a line, and belong to its `def`. */
static uint32_t line_of(const struct code *code, int32_t offset)
{
	uint32_t line = python_line(code->minor, code->lines, code->lines_size, code->first_line, offset);

	if (line || !code->whole || offset > MAX_PROLOGUE)
		return line;
	while ((offset -= 2) >= 0)
		if (python_line(code->minor, code->lines, code->lines_size, code->first_line, offset))
			return 0;
	return code->first_line;
}

static int name_python(struct namer *namer, const struct python_frame *frame, struct python_name *ret)
{
	const struct code *code = code_table_find(namer->codes, frame->code);
	uint32_t line;

	if (!code || !code->name) {
		ret->fault = NAME_UNREADABLE;
		return namer_marker(namer, MARKER_UNREADABLE, &ret->frame);
	}

	line = line_of(code, frame->offset);
	ret->fault = line || code->whole ? NAME_WHOLE : NAME_WITHOUT_LINE;
	buffer_truncate(&namer->scratch, 0);
	python_module_name(code->file, &namer->scratch);
	return profile_add_frame(namer->profile,
				 &(struct frame){
					 .kind = FRAME_PYTHON,
					 .name = code->name,
					 .module = buffer_text(&namer->scratch),
					 .file = code->file,
					 .line = line,
					 .first_line = code->first_line,
				 },
				 &ret->frame);
}

int namer_python(struct namer *namer, const struct python_frame *frame, uint32_t *ret_id)
{
	struct python_name *name;
	uint32_t id;
	int r = intern_add(&namer->python, frame, offsetof(struct python_frame, anchor), &id);

	if (r < 0)
		return r;

	name = intern_value(&namer->python, id);
	if (r > 0)
		r = name_python(namer, frame, name);
	*ret_id = name->frame;
	return r < 0 ? r : (int)name->fault;
}
