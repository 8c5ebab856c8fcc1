#include "daemon/commands/doctor/file_checks.h"

#include <string.h>

#include "base/text.h"
#include "process/proc_scan.h"

#define LIST_WIDTH 78

struct visit {
	struct loaded_file loaded;
	struct held_file file;
};

static void take_file(void *context, int status, const struct file_facts *facts, struct held_file *file)
{
	struct visit *visit = context;

	visit->loaded.error = status;
	if (status < 0)
		return;

	visit->loaded.has_interpreter = facts->has_interpreter;
	visit->loaded.interpreter = facts->interpreter;
	visit->file = TAKE(*file, visit->file);
}

static void take_traits(void *context, int status)
{
	struct loaded_file *loaded = context;

	loaded->error = MIN(status, 0);
	loaded->traits = MAX(status, 0);
}

static struct loaded_file read_file(struct helper *helper, const struct mapped_file *mapping)
{
	struct visit visit = { .file = { .fd = -1, .root_fd = -1, .debug_fd = -1 } };
	int r = helper_open(helper, mapping, -1, take_file, &visit);

	helper_wait(helper);
	visit.file.path = mapping->path;
	r = IN_TURN(r, visit.loaded.error,
		    helper_find_traits(helper, &visit.file, take_traits, &visit.loaded));
	helper_wait(helper);
	visit.loaded.error = r ?: visit.loaded.error;
	held_file_clear(&visit.file);
	return visit.loaded;
}

static int add_mapping(void *context, const struct mapped_file *mapping)
{
	struct loaded_files *files = context;
	struct loaded_file loaded;

	if (!mapping->inode && strcmp(mapping->path, "[vdso]") != 0) {
		files->anonymous += mapping->path[0] != '[' || text_starts_with(mapping->path, "[anon");
		return 0;
	}
	if (files->list.count && strcmp(files->list.items[files->list.count - 1].path, mapping->path) == 0)
		return 0;

	loaded = read_file(files->helper, mapping);
	if (loaded.error == -ENOEXEC) {
		files->anonymous++;
		return 0;
	}

	loaded.path = strdup(mapping->path);
	if (loaded.path && array_push(&files->list, loaded) == 0)
		return 0;
	free(loaded.path);
	return -ENOMEM;
}

int loaded_files_read(struct loaded_files *files, pid_t tid)
{
	return proc_each_mapping(tid, add_mapping, files);
}

void loaded_files_clear(struct loaded_files *files)
{
	ARRAY_FOREACH(loaded, &files->list)
		free(loaded->path);
	array_clear(&files->list);
}

static bool has_trait(const struct loaded_file *loaded, int trait)
{
	return loaded->traits & 1 << trait;
}

void examine_libc(struct report *report, struct loaded_files *files)
{
	ARRAY_FOREACH(loaded, &files->list) {
		if (has_trait(loaded, TRAIT_GLIBC) || has_trait(loaded, TRAIT_MUSL)) {
			report_finding(report, VERDICT_OK, "C library", "%s, in %s",
				       has_trait(loaded, TRAIT_GLIBC) ? "glibc" : "musl", loaded->path);
			return;
		}
	}
	report_finding(report, VERDICT_NOTE, "C library", "linked statically, or neither glibc nor musl");
}

static void list_item(struct buffer *list, const char *item)
{
	buffer_printf(list, "%s%s", list->size ? ", " : "", item);
}

static bool has_unwind_data(const struct loaded_file *loaded)
{
	return loaded->traits & ((1 << UNWIND_TRAITS) - 1);
}

/* The vDSO is always stripped, and nobody can do anything about that. */
static bool lacks_symbols(const struct loaded_file *loaded)
{
	for (int i = UNWIND_TRAITS; i < SECTION_TRAITS; i++)
		if (has_trait(loaded, i))
			return false;
	return !has_trait(loaded, TRAIT_DEBUG_FILE) && strcmp(loaded->path, "[vdso]") != 0;
}

/* Whether that is all that is wrong with it. */
static bool is_stripped(const struct loaded_file *loaded)
{
	return !loaded->error && has_unwind_data(loaded) && lacks_symbols(loaded);
}

static void examine_file(struct report *report, const struct loaded_file *loaded)
{
	_cleanup_(buffer_clear) struct buffer unwind = {}, symbols = {};

	for (int i = 0; i < SECTION_TRAITS; i++)
		if (has_trait(loaded, i))
			list_item(i < UNWIND_TRAITS ? &unwind : &symbols, trait_sections[i]);
	if (has_trait(loaded, TRAIT_DEBUG_FILE))
		list_item(&symbols, "a separate debug file");

	report_finding(report, unwind.size && !lacks_symbols(loaded) ? VERDICT_OK : VERDICT_NOTE, "file",
		       "%s", loaded->path);
	report_detail(report, "unwind data: %s; symbols: %s",
		      unwind.size ? buffer_text(&unwind) : "none, so its callers need frame pointers",
		      symbols.size ? buffer_text(&symbols) : "exported functions only");
}

static void explain_error(struct report *report, const struct loaded_file *loaded)
{
	report_finding(report, VERDICT_NOTE, "file", "%s", loaded->path);
	if (loaded->error == -ETIMEDOUT)
		report_detail(report, "cannot be read: its file system does not answer.");
	else if (loaded->error == -ECANCELED)
		report_detail(report, "cannot be read: parsing it crashes or takes too long.");
	else
		report_detail(report,
			      "cannot be opened: %s. A deleted file needs CAP_SYS_ADMIN or "
			      "CAP_CHECKPOINT_RESTORE.",
			      strerror(-loaded->error));
}

/* A distribution strips all its libraries, so they share one finding, under the names that frames have. */
static void list_stripped(struct report *report, struct loaded_files *files, size_t count)
{
	_cleanup_(buffer_clear) struct buffer line = {};

	report_finding(report, VERDICT_NOTE, "symbols",
		       "%zu stripped file%s: frames are bare addresses, except in exported functions", count,
		       count == 1 ? "" : "s");
	ARRAY_FOREACH(loaded, &files->list) {
		const char *name = text_base_name(loaded->path);

		if (!is_stripped(loaded))
			continue;
		if (line.size && line.size + strlen(name) > LIST_WIDTH) {
			report_detail(report, "%s,", buffer_text(&line));
			buffer_truncate(&line, 0);
		}
		list_item(&line, name);
	}
	report_detail(report, "%s", buffer_text(&line));
	report_detail(report, "For names, install their debug packages, use --debuginfod, or do not strip.");
}

void examine_files(struct report *report, struct loaded_files *files)
{
	size_t stripped = 0, whole = 0;

	ARRAY_FOREACH(loaded, &files->list) {
		if (loaded->error)
			explain_error(report, loaded);
		else if (report->verbose || !has_unwind_data(loaded))
			examine_file(report, loaded);
		else if (is_stripped(loaded))
			stripped++;
		else
			whole++;
	}

	if (stripped)
		list_stripped(report, files, stripped);
	if (whole)
		report_finding(report, VERDICT_OK, "files",
			       "%zu of %zu have unwind data and symbols; --verbose lists each", whole,
			       files->list.count);
	if (files->anonymous)
		report_finding(
			report, VERDICT_NOTE, "JIT code",
			"%zu executable mappings hold no ELF file; only a perf map can name their code",
			files->anonymous);
}
