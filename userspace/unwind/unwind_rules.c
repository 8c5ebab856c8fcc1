#include "unwind/unwind_rules.h"

#include <string.h>

#include "elf/debug_file.h"
#include "elf/elf_symbols.h"
#include "unwind/bare_code.h"
#include "unwind/cfi_program.h"
#include "unwind/go_code.h"
#include "unwind/machine.h"

/* How far start-up code without unwind data is taken to reach. */
#define PROGRAM_ENTRY_SIZE 48
#define LOADER_ENTRY_SIZE 80
/* A file with more is not the greenlet module alone, and is not searched. */
#define MAX_GREENLET_SYMBOL_BYTES (32 << 10)

struct unwind_rule unwind_rule_guess(uint16_t machine)
{
	const struct machine *found = machine_find(machine);

	return found ? found->guess : (struct unwind_rule){};
}

uint64_t unwind_return_mask(uint16_t machine, uint64_t highest_code)
{
	const struct machine *found = machine_find(machine);

	if (found && found->signs_returns)
		return UINT64_MAX >> __builtin_clzll(highest_code | 1);
	return ~(uint64_t)(found ? found->mode_bits : 0);
}

static bool find_in_page(const struct code_page *page, const char *name, uint64_t *ret_start,
			 uint64_t *ret_end)
{
	struct elf_section section;

	if (!elf_image_find_data(&page->file->image, name, &section))
		return false;

	*ret_start = section.address;
	*ret_end = section.address + section.extent.size;
	return MAX(*ret_start, page->start) < MIN(*ret_end, page->end);
}

/* Only GNU's linkers for x86_64 describe the stubs that they make. */
static void paint_stubs(struct code_page *page)
{
	static const char *const jumps_only[] = { ".plt.sec", ".plt.got", ".iplt" };
	const struct machine *machine = page->machine;
	uint64_t start, end;

	for (size_t i = 0; i < ARRAY_SIZE(jumps_only); i++)
		if (find_in_page(page, jumps_only[i], &start, &end))
			code_page_paint(page, start, end, machine->at_entry);

	if (!find_in_page(page, ".plt", &start, &end))
		return;

	code_page_paint(page, start, end, (struct unwind_rule){});
	start += machine->plt_header_size;
	for (uint64_t at = MAX(start, page->start); at < MIN(end, page->end); at++)
		if ((at - start) % machine->plt_stub_size < machine->plt_frameless_size)
			code_page_paint(page, at, at + 1, machine->at_entry);
}

static bool exports(const struct elf_image *image, const char *name)
{
	struct elf_symbol symbol;

	return elf_symbols_lookup(image, ".dynsym", name, &symbol);
}

/* Many libraries name an entry point too, which is merely the start of their code. */
static uint64_t entry_size_limit(const struct elf_image *image)
{
	if (exports(image, "_rtld_global")) /* glibc's dynamic linker */
		return LOADER_ENTRY_SIZE;
	/* musl's dynamic linker, or a static program. */
	if (exports(image, "_dlstart") || !elf_image_segment(image, PT_DYNAMIC))
		return PROGRAM_ENTRY_SIZE;
	/* glibc can be run, so it too names a dynamic linker. */
	return elf_image_segment(image, PT_INTERP) && !exports(image, "__libc_start_main") ?
		       PROGRAM_ENTRY_SIZE :
		       0;
}

/* Nothing calls an entry point, whether or not its unwind data says so. It runs up to the next function. */
static int paint_entry_point(struct code_page *page)
{
	const struct elf_image *image = &page->file->image;
	uint64_t start = image->entry & ~(uint64_t)page->machine->mode_bits, end, first;
	struct cfi_table table;
	struct fde fde;
	int r;

	if (!start || start >= page->end || start + LOADER_ENTRY_SIZE <= page->start)
		return 0;

	r = cfi_table_open(&table, page->file, CFI_EH_FRAME);
	if (r < 0)
		return r;

	end = start + entry_size_limit(image);
	first = cfi_table_search(&table, start);
	for (uint64_t i = first; i < MIN(first + 2, table.count); i++) {
		cfi_table_get(&table, i, &fde);
		if (fde.start > start)
			end = MIN(end, fde.start);
		else if (fde.end > start && end > start)
			end = fde.end;
	}
	code_page_paint(page, start, end, (struct unwind_rule)ROOT_RULE);
	return 0;
}

static void paint_landmarks(struct code_page *page)
{
	const char *end = page->code + sizeof(page->code);

	for (size_t i = 0; i < page->machine->landmark_count; i++) {
		const struct landmark *landmark = &page->machine->landmarks[i];
		/* A handler returns to the trampoline's start, and callers are looked up one byte earlier. */
		size_t before = landmark->rule.flags & UNWIND_SIGNAL ? 1 : 0;

		for (const char *hit = page->code;
		     (hit = memmem(hit, end - hit, landmark->code, landmark->size)); hit++) {
			uint64_t start = page->start - CODE_PAGE_MARGIN + (hit - page->code);

			for (uint64_t at = MAX(start - before, page->start);
			     at < MIN(start + landmark->size, page->end); at++)
				if (!(landmark->rule.flags & UNWIND_GUESS) || code_page_is_guessed(page, at))
					page->rules[at - page->start] = landmark->rule;
		}
	}
}

static void mark_greenlet(struct code_page *page)
{
	const struct elf_image *image = &page->file->image;
	struct elf_section symbols;

	if (!elf_image_find_data(image, ".dynsym", &symbols) ||
	    symbols.extent.size > MAX_GREENLET_SYMBOL_BYTES ||
	    !(exports(image, "PyInit__greenlet") || exports(image, "PyInit_greenlet")))
		return;
	for (size_t i = 0; i < CODE_PAGE_SIZE; i++)
		page->rules[i].flags |= UNWIND_GREENLET;
}

static void read_code(struct code_page *page)
{
	struct elf_image *image = &page->file->image;

	ARRAY_FOREACH(segment, &image->segments) {
		uint64_t start = MAX(page->start - MIN(page->start, CODE_PAGE_MARGIN), segment->address);
		uint64_t end = MIN(page->end + CODE_PAGE_MARGIN, segment->address + segment->extent.size);

		if (segment->type == PT_LOAD && (segment->flags & PF_X) && start < end)
			elf_image_read(image, start, page->code + (start + CODE_PAGE_MARGIN - page->start),
				       end - start);
	}
}

/* Rules serve every process that maps the file, so only the host's debug files may contribute. */
static int paint_debug_frame(struct code_page *page)
{
	_cleanup_(object_file_unrefp) struct object_file *debug =
		debug_file_find(page->file, &(struct debug_search){ .root_fd = -1 });

	return cfi_paint(page, debug ?: page->file, CFI_DEBUG_FRAME);
}

static int paint_page(struct code_page *page)
{
	int r;

	read_code(page);
	code_page_paint(page, page->start, page->end, page->machine->guess);
	r = page->machine->paint ? page->machine->paint(page) : 0;
	if (r < 0)
		return r;

	paint_stubs(page);
	r = paint_debug_frame(page) ?: go_code_paint(page) ?: cfi_paint(page, page->file, CFI_EH_FRAME);
	if (r < 0)
		return r;

	paint_landmarks(page);
	r = paint_entry_point(page) ?: bare_code_paint(page);
	mark_greenlet(page);
	return r;
}

static int compile_page(struct object_file *file, uint64_t address, struct code_page **ret)
{
	const struct machine *machine = machine_find(file->image.machine);
	_cleanup_free_ struct code_page *page = calloc(1, sizeof(*page));

	if (!page)
		return -ENOMEM;

	page->file = file;
	page->machine = machine;
	page->start = address;
	page->end = address + CODE_PAGE_SIZE;
	if (machine && machine->pointer_size == file->image.pointer_size &&
	    address < UINT64_MAX - 2 * (uint64_t)CODE_PAGE_SIZE && paint_page(page) < 0)
		return -ENOMEM;

	*ret = TAKE_PTR(page);
	return 0;
}

int unwind_rules_compile(struct object_file *file, uint64_t address, unwind_rows *rows)
{
	_cleanup_free_ struct code_page *page = NULL;

	if (compile_page(file, address, &page) < 0)
		return -ENOMEM;

	rows->count = 0;
	for (size_t i = 0; i < CODE_PAGE_SIZE; i++)
		if ((i == 0 || memcmp(&page->rules[i], &page->rules[i - 1], sizeof(page->rules[i])) != 0) &&
		    array_push(rows, (struct unwind_row){ i, page->rules[i] }) < 0)
			return -ENOMEM;
	return 0;
}

int unwind_rules_find_starts(struct object_file *file, const uint64_t *addresses, size_t count,
			     uint64_t *starts)
{
	const struct machine *machine = machine_find(file->image.machine);
	_cleanup_free_ struct code_page *page = NULL;
	struct fde function = {};

	for (size_t i = 0; i < count; i++) {
		uint64_t address = addresses[i], offset = address % CODE_PAGE_SIZE;

		if (address < function.end || cfi_find_function(file, address, &function)) {
			starts[i] = function.start;
			continue;
		}

		if (machine && machine->execute && (!page || page->start != address - offset)) {
			free(TAKE_PTR(page));
			if (compile_page(file, address - offset, &page) < 0)
				return -ENOMEM;
		}
		starts[i] = page && page->functions[offset] ? MIN(page->functions[offset], address) : address;
	}
	return 0;
}
