#include "daemon/commands/doctor/file_checks.h"

#include <string.h>

#include "base/procfs.h"
#include "base/text.h"
#include "process/proc_scan.h"
#include "symbols/symbols.h"

static int add_mapping(void *context, const struct mapped_file *mapping)
{
	struct loaded_files *files = context;
	struct loaded_file loaded = {};

	if (!mapping->inode && strcmp(mapping->path, "[vdso]") != 0) {
		files->anonymous += mapping->path[0] != '[' || text_starts_with(mapping->path, "[anon");
		return 0;
	}
	if (files->list.count && strcmp(files->list.items[files->list.count - 1].path, mapping->path) == 0)
		return 0;

	loaded.error = object_file_open(files->cache, mapping, &loaded.file);
	if (loaded.error == -ENOEXEC) {
		files->anonymous++;
		return 0;
	}

	loaded.path = strdup(mapping->path);
	if (loaded.path && array_push(&files->list, loaded) == 0)
		return 0;
	free(loaded.path);
	object_file_unref(loaded.file);
	return -ENOMEM;
}

int loaded_files_read(struct loaded_files *files, pid_t tid)
{
	return object_cache_new(&files->cache) ?: proc_each_mapping(tid, add_mapping, files);
}

void loaded_files_clear(struct loaded_files *files)
{
	ARRAY_FOREACH(loaded, &files->list) {
		free(loaded->path);
		object_file_unref(loaded->file);
	}
	array_clear(&files->list);
	object_cache_free(TAKE_PTR(files->cache));
}

static bool defines(struct object_file *file, const char *symbol)
{
	uint64_t address;

	return file && object_file_lookup(file, symbol, &address, NULL) == 0;
}

void examine_libc(struct report *report, struct loaded_files *files)
{
	ARRAY_FOREACH(loaded, &files->list) {
		/* musl's dynamic linker is the library itself, and __dls3 is its last stage. */
		const char *name = defines(loaded->file, "gnu_get_libc_version") ? "glibc" :
				   defines(loaded->file, "__dls3")		 ? "musl" :
										   NULL;

		if (name) {
			report_finding(report, VERDICT_OK, "C library", "%s, in %s", name, loaded->path);
			return;
		}
	}
	report_finding(report, VERDICT_NOTE, "C library", "linked statically, or neither glibc nor musl");
}

static void list_item(struct buffer *list, const char *item)
{
	buffer_printf(list, "%s%s", list->size ? ", " : "", item);
}

/* Those of the sections that the file has. */
static void list_sections(struct buffer *list, struct object_file *file, const char *const *names)
{
	uint64_t address, size;

	for (; *names; names++)
		if (object_file_section(file, *names, &address, &size) == 0 && size > sizeof(uint32_t))
			list_item(list, *names);
}

static void examine_file(struct report *report, const struct loaded_file *loaded,
			 const struct debug_search *search)
{
	static const char *const unwind_sections[] = { ".eh_frame", ".debug_frame", ".ARM.exidx", NULL };
	static const char *const symbol_sections[] = { ".symtab", ".gnu_debugdata", ".debug_line", NULL };
	_cleanup_(buffer_clear) struct buffer unwind = {}, symbols = {};

	list_sections(&unwind, loaded->file, unwind_sections);
	list_sections(&symbols, loaded->file, symbol_sections);
	if (symbols_find_debug_file(loaded->file, search))
		list_item(&symbols, "a separate debug file");

	report_finding(report, unwind.size ? VERDICT_OK : VERDICT_NOTE, "file", "%s", loaded->path);
	report_detail(report, "unwind data: %s; symbols: %s",
		      unwind.size ? buffer_text(&unwind) : "none, so its callers need frame pointers",
		      symbols.size ? buffer_text(&symbols) : "exported functions only");
}

void examine_files(struct report *report, struct loaded_files *files, pid_t tid, bool debuginfod)
{
	_cleanup_close_ int root_fd = procfs_open_root(tid);

	ARRAY_FOREACH(loaded, &files->list) {
		if (loaded->file) {
			examine_file(report, loaded,
				     &(struct debug_search){ root_fd, loaded->path, debuginfod });
			continue;
		}
		report_finding(report, VERDICT_NOTE, "file", "%s", loaded->path);
		report_detail(report,
			      "cannot be opened: %s. A deleted file needs CAP_SYS_ADMIN or "
			      "CAP_CHECKPOINT_RESTORE.",
			      strerror(-loaded->error));
	}

	if (files->anonymous)
		report_finding(
			report, VERDICT_NOTE, "JIT code",
			"%zu executable mappings hold no ELF file; only a perf map can name their code",
			files->anonymous);
}
