#include "symbols/dwarf_file.h"

#include <gelf.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define MAX_UNPACKED_DWARF (UINT64_C(24) << 20)

/* A fault maps 64 KiB of a file. */
#define MAX_FAULTS_HELD 48
#define STEPS_PER_CHECK 16

static bool is_needed(const char *name)
{
	static const char *const needed[] = {
		".debug_info",	   ".debug_abbrev",	 ".debug_line", ".debug_line_str",
		".debug_str",	   ".debug_str_offsets", ".debug_addr", ".debug_ranges",
		".debug_rnglists", ".shstrtab",		 ".strtab", /* one of which has the names of the sections */
	};

	for (size_t i = 0; i < ARRAY_SIZE(needed); i++)
		if (strcmp(name, needed[i]) == 0)
			return true;
	return false;
}

/* Steps to the next section that has contents. */
static const char *next_section(Elf *elf, Elf_Scn **section, GElf_Shdr *header)
{
	size_t names;

	while (elf_getshdrstrndx(elf, &names) == 0 && (*section = elf_nextscn(elf, *section)))
		if (gelf_getshdr(*section, header) && header->sh_type != SHT_NOBITS)
			return elf_strptr(elf, names, header->sh_name) ?: "";
	return NULL;
}

/*
 * Unless a section seems empty, libdw unpacks it, location lists included, and opens whichever file
 * .gnu_debugaltlink names. Returns the size that the needed sections unpack to.
 */
static uint64_t hide_other_sections(Elf *elf)
{
	Elf_Scn *section = NULL;
	uint64_t unpacked = 0;
	GElf_Chdr compression;
	GElf_Shdr header;

	for (const char *name; (name = next_section(elf, &section, &header));) {
		if (!is_needed(name)) {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(section, &header);
		} else if (gelf_getchdr(section, &compression)) {
			unpacked += MIN(compression.ch_size, UINT32_MAX);
		}
	}
	return unpacked;
}

static struct dwarf_section find_section(Elf *elf, const char *wanted)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	for (const char *name; (name = next_section(elf, &section, &header));) {
		const Elf_Data *data = strcmp(name, wanted) == 0 ? elf_getdata(section, NULL) : NULL;

		if (data && data->d_buf && !(header.sh_flags & SHF_COMPRESSED))
			return (struct dwarf_section){ data->d_buf, data->d_size };
	}
	return (struct dwarf_section){};
}

bool dwarf_file_open(struct dwarf_file *file, const struct elf_image *image,
		     const struct elf_image *supplement)
{
	elf_version(EV_CURRENT);
	file->elf = elf_begin(image->fd, ELF_C_READ_MMAP, NULL);
	file->supplement_elf = supplement ? elf_begin(supplement->fd, ELF_C_READ_MMAP, NULL) : NULL;
	if (!file->elf ||
	    hide_other_sections(file->elf) + hide_other_sections(file->supplement_elf) > MAX_UNPACKED_DWARF)
		return false;

	file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	if (!file->dwarf)
		return false;

	if (file->supplement_elf) {
		file->supplement = dwarf_begin_elf(file->supplement_elf, DWARF_C_READ, NULL);
		dwarf_setalt(file->dwarf, file->supplement);
	}
	file->sections = (struct line_sections){
		.line = find_section(file->elf, ".debug_line"),
		.line_str = find_section(file->elf, ".debug_line_str"),
		.str = find_section(file->elf, ".debug_str"),
	};
	return true;
}

void dwarf_file_close(struct dwarf_file *file)
{
	dwarf_end(file->dwarf);
	dwarf_end(file->supplement);
	elf_end(file->elf);
	elf_end(file->supplement_elf);
	*file = (struct dwarf_file){};
}

static void elf_drop_pages(Elf *elf)
{
	size_t size;
	char *start = elf_rawfile(elf, &size);

	if (start)
		madvise(start, size, MADV_DONTNEED);
}

void dwarf_file_step(struct dwarf_file *file)
{
	struct rusage usage;

	if (file->steps++ % STEPS_PER_CHECK || getrusage(RUSAGE_SELF, &usage) < 0 ||
	    usage.ru_minflt + usage.ru_majflt - file->faults < MAX_FAULTS_HELD)
		return;

	file->faults = usage.ru_minflt + usage.ru_majflt;
	elf_drop_pages(file->elf);
	elf_drop_pages(file->supplement_elf);
}
