#include "elf/elf_view.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

/* A fault maps 64 KiB of a file. */
#define MAX_FAULTS_HELD 16
#define STEPS_PER_CHECK 16

static struct elf_view begin(int fd, Elf_Cmd access)
{
	elf_version(EV_CURRENT);
	return (struct elf_view){ .elf = elf_begin(fd, access, NULL) };
}

struct elf_view elf_view_read(int fd)
{
	return begin(fd, ELF_C_READ);
}

struct elf_view elf_view_map(int fd)
{
	return begin(fd, ELF_C_READ_MMAP);
}

void elf_view_close(struct elf_view *view)
{
	elf_end(TAKE_PTR(view->elf));
}

const char *elf_view_next_section(const struct elf_view *view, Elf_Scn **section, GElf_Shdr *header)
{
	size_t names;

	*section = elf_nextscn(view->elf, *section);
	if (!gelf_getshdr(*section, header) || elf_getshdrstrndx(view->elf, &names) < 0)
		return NULL;
	return elf_strptr(view->elf, names, header->sh_name) ?: "";
}

Elf_Scn *elf_view_find_section(const struct elf_view *view, const char *name, GElf_Shdr *header)
{
	Elf_Scn *section = NULL;

	for (const char *found; (found = elf_view_next_section(view, &section, header));)
		if (strcmp(found, name) == 0 && header->sh_type != SHT_NOBITS && header->sh_size)
			return section;
	return NULL;
}

void elf_view_drop_pages(const struct elf_view *view)
{
	size_t size;
	char *start = elf_rawfile(view->elf, &size);

	if (start)
		madvise(start, size, MADV_DONTNEED);
}

void elf_view_step(struct elf_view *view)
{
	struct rusage usage;

	if (!view->elf || ++view->steps % STEPS_PER_CHECK || getrusage(RUSAGE_SELF, &usage) < 0 ||
	    usage.ru_minflt + usage.ru_majflt - view->faults < MAX_FAULTS_HELD)
		return;

	view->faults = usage.ru_minflt + usage.ru_majflt;
	elf_view_drop_pages(view);
}
