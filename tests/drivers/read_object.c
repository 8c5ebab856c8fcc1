/*
 * Prints what pyperfd reads from an ELF file of any architecture, for tests to compare with binutils.
 *   read_object rules FILE    the unwind rules of all its code: ADDRESS BASE FLAGS EXTRA CFA RA FP AUX NUMBER
 *   read_object returns FILE  the same for each address on standard input, as if the code were generated
 *   read_object names FILE    for each sorted address on standard input, START and then each function's
 *                             NAME, FILE and LINE, all between tabs. An empty line ends a round, as the daemon has one
 *                             in each interval. The last line is how often DWARF was read.
 *   read_object once FILE     the same, as at the end of a recording
 */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "elf/object_cache.h"
#include "symbols/symbols.h"
#include "unwind/return_path.h"
#include "unwind/unwind_rules.h"

struct file_memory {
	struct memory_reader reader;
	const struct elf_image *image;
};

static void print_rule(uint64_t address, const struct unwind_rule *rule)
{
	printf("%" PRIu64 " %d %d %d %d %d %d %d %d\n", address, rule->base, rule->flags, rule->extra,
	       rule->cfa_offset, rule->ra * UNWIND_SLOT_UNIT, rule->fp * UNWIND_SLOT_UNIT,
	       rule->aux * UNWIND_SLOT_UNIT, rule->number);
}

static bool read_file(struct memory_reader *reader, uint64_t address, void *out, size_t size)
{
	return elf_image_read(((struct file_memory *)reader)->image, address, out, size) == 0;
}

static int print_returns(struct object_file *file)
{
	struct file_memory memory = { { read_file }, &file->image };
	struct return_path path;

	for (char line[32]; fgets(line, sizeof(line), stdin);) {
		uint64_t address = strtoull(line, NULL, 0);

		if (return_path_follow(machine_find(file->image.machine), &memory.reader, address, false,
				       &path) < 0)
			return -ENOMEM;
		print_rule(address, &path.rule);
	}
	return 0;
}

static int print_page(struct object_file *file, uint64_t page)
{
	_cleanup_(array_clear) unwind_rows rows = {};
	int r = unwind_rules_compile(file, page, &rows);

	ARRAY_FOREACH(row, &rows)
		print_rule(page + row->start, &row->rule);
	return r;
}

static int print_rules(struct object_file *file)
{
	int r = 0;

	ARRAY_FOREACH(segment, &file->image.segments) {
		uint64_t end = segment->address + segment->extent.size;

		if (segment->type != PT_LOAD || !(segment->flags & PF_X))
			continue;
		for (uint64_t page = segment->address - segment->address % CODE_PAGE_SIZE;
		     page < end && r == 0; page += CODE_PAGE_SIZE)
			r = print_page(file, page);
	}
	return r;
}

static int print_chain(_unused_ void *context, _unused_ size_t index, const struct symbol *chain,
		       size_t length)
{
	printf("%" PRIu64, chain->start);
	for (size_t i = 0; i < length; i++)
		printf("\t%s\t%s\t%" PRIu32, chain[i].name ?: "", chain[i].file ?: "", chain[i].line);
	putchar('\n');
	return 0;
}

static int print_names(struct object_file *file, const char *path, bool once)
{
	_cleanup_close_ int root_fd = open("/", O_PATH | O_CLOEXEC);
	const struct symbol_options options = { .search = { .root_fd = root_fd, .path = path },
						.is_last = once };
	_cleanup_(array_clear) ARRAY(uint64_t) addresses = {};
	int r = 0;

	for (char line[32]; r == 0 && !feof(stdin);) {
		if (fgets(line, sizeof(line), stdin) && line[0] != '\n') {
			r = array_push(&addresses, strtoull(line, NULL, 0));
			continue;
		}
		r = symbols_resolve(file, &options, addresses.items, TAKE(addresses.count, 0), print_chain,
				    NULL);
		object_cache_trim(file->cache);
		fflush(stdout);
	}
	printf("%" PRIu64 "\n", file->cache->dwarf_readings);
	return r;
}

int main(int argc, char **argv)
{
	_cleanup_(object_cache_freep) struct object_cache *cache = NULL;
	_cleanup_(object_file_unrefp) struct object_file *file = NULL;
	int r = argc == 3 ? object_cache_new(&cache) : -EINVAL;

	if (r == 0)
		r = object_cache_adopt(cache, open(argv[2], O_RDONLY | O_CLOEXEC), &file);
	if (r == 0 && strcmp(argv[1], "returns") == 0)
		r = print_returns(file);
	else if (r == 0 && strcmp(argv[1], "rules") == 0)
		r = print_rules(file);
	else if (r == 0)
		r = print_names(file, argv[2], strcmp(argv[1], "once") == 0);
	if (r < 0)
		fprintf(stderr, "read_object: %s\n", strerror(-r));
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
