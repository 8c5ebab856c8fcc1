#include "symbols/dwarf_file.h"

#include <gelf.h>
#include <libdeflate.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "elf/unpack.h"

/* A fault maps 64 KiB of a file. */
#define MAX_FAULTS_HELD 48
#define STEPS_PER_CHECK 16

DEFINE_CLEANUP(struct libdeflate_decompressor *, libdeflate_free_decompressor)

static const char *const needed_sections[] = {
	".debug_info",	      ".debug_abbrev", ".debug_line",	".debug_line_str", ".debug_str",
	".debug_str_offsets", ".debug_addr",   ".debug_ranges", ".debug_rnglists",
};

uint64_t dwarf_file_size(const struct elf_image *image)
{
	struct elf_section section;
	uint64_t total = 0;

	for (size_t i = 0; i < ARRAY_SIZE(needed_sections); i++)
		if (elf_image_find_data(image, needed_sections[i], &section) &&
		    (section.flags & SHF_COMPRESSED))
			total += MIN(unpacked_size(image, &section), UINT32_MAX);
	return total;
}

static void empty_mapping(Elf *elf)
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
	for (size_t i = 0; i < SANDBOX_FILES; i++)
		empty_mapping(file->mapped[i]);
}

static bool is_needed(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(needed_sections); i++)
		if (strcmp(name, needed_sections[i]) == 0)
			return true;
	return false;
}

/* libdw would do this with zlib, which takes three times as long. What fails here is left to it. */
static bool inflate_section(Elf *elf, Elf_Scn *section)
{
	size_t header_size = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
	_cleanup_(libdeflate_free_decompressorp) struct libdeflate_decompressor *inflater =
		libdeflate_alloc_decompressor();
	Elf_Data *data = elf_getdata(section, NULL), *raw = elf_rawdata(section, NULL);
	GElf_Chdr header;
	void *contents;

	if (!inflater || !data || !raw || !gelf_getchdr(section, &header) ||
	    header.ch_type != ELFCOMPRESS_ZLIB || header.ch_size > SIZE_MAX)
		return false;

	contents = mmap(NULL, header.ch_size, PROT_READ | PROT_WRITE,
			MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (contents == MAP_FAILED)
		return false;
	if (libdeflate_zlib_decompress(inflater, (const char *)data->d_buf + header_size,
				       data->d_size - header_size, contents, header.ch_size,
				       NULL) != LIBDEFLATE_SUCCESS) {
		munmap(contents, header.ch_size);
		return false;
	}

	/* libelf keeps the two apart, and which of them libdw asks for depends on its version. */
	data->d_buf = raw->d_buf = contents;
	data->d_size = raw->d_size = header.ch_size;
	data->d_type = raw->d_type = ELF_T_BYTE;
	empty_mapping(elf);
	return true;
}

/* Steps to the next section that has contents. */
static const char *next_section(Elf *elf, Elf_Scn **section, GElf_Shdr *header)
{
	size_t names;

	while (elf_getshdrstrndx(elf, &names) == 0 && (*section = elf_nextscn(elf, *section)))
		if (gelf_getshdr(*section, header) && header->sh_type == SHT_PROGBITS)
			return elf_strptr(elf, names, header->sh_name) ?: "";
	return NULL;
}

/* A mapped file that shrinks ends only this process. */
static Dwarf *begin(int fd, Elf **ret_mapped)
{
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	for (const char *name; (name = next_section(elf, &section, &header));) {
		/* libdw unpacks every section that it knows, such as location lists, unless it seems empty. */
		if (!is_needed(name))
			header.sh_type = SHT_NOBITS;
		else if (header.sh_flags & SHF_COMPRESSED && inflate_section(elf, section))
			header.sh_flags &= ~SHF_COMPRESSED;
		gelf_update_shdr(section, &header);
	}

	*ret_mapped = elf;
	return elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
}

static struct dwarf_section find_section(Elf *elf, const char *wanted)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	for (const char *name; (name = next_section(elf, &section, &header));) {
		const Elf_Data *data = strcmp(name, wanted) == 0 ? elf_getdata(section, NULL) : NULL;

		if (data && data->d_buf)
			return (struct dwarf_section){ data->d_buf, data->d_size };
	}
	return (struct dwarf_section){};
}

bool dwarf_file_open(struct dwarf_file *file, const int fds[SANDBOX_FILES])
{
	elf_version(EV_CURRENT);
	file->dwarf = begin(fds[0], &file->mapped[0]);
	if (!file->dwarf)
		return false;

	if (fds[1] >= 0)
		dwarf_setalt(file->dwarf, begin(fds[1], &file->mapped[1]));
	file->sections = (struct line_sections){
		.line = find_section(file->mapped[0], ".debug_line"),
		.line_str = find_section(file->mapped[0], ".debug_line_str"),
		.str = find_section(file->mapped[0], ".debug_str"),
	};
	return true;
}
