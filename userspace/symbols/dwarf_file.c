#include "symbols/dwarf_file.h"

#include <string.h>

#define MAX_UNPACKED_DWARF (UINT64_C(24) << 20)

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

/*
 * Unless a section seems empty, libdw unpacks it, location lists included, and opens whichever file
 * .gnu_debugaltlink names. Returns the size that the needed sections unpack to.
 */
static uint64_t hide_other_sections(const struct elf_view *view)
{
	Elf_Scn *section = NULL;
	uint64_t unpacked = 0;
	GElf_Chdr compression;
	GElf_Shdr header;

	for (const char *name; (name = elf_view_next_section(view, &section, &header));) {
		if (!is_needed(name)) {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(section, &header);
		} else if (gelf_getchdr(section, &compression)) {
			unpacked += MIN(compression.ch_size, UINT32_MAX);
		}
	}
	return unpacked;
}

/* libdw would unpack them too, but with all the compressed bytes resident at once. */
static Dwarf *unpack_and_begin(const struct elf_view *view)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	while (elf_view_next_section(view, &section, &header))
		if (header.sh_type != SHT_NOBITS && (header.sh_flags & SHF_COMPRESSED) &&
		    elf_compress(section, 0, 0) > 0)
			elf_view_drop_pages(view);
	return view->elf ? dwarf_begin_elf(view->elf, DWARF_C_READ, NULL) : NULL;
}

static struct dwarf_section find_section(const struct elf_view *view, const char *name)
{
	GElf_Shdr header;
	const Elf_Data *data = elf_getdata(elf_view_find_section(view, name, &header), NULL);

	if (!data || (header.sh_flags & SHF_COMPRESSED))
		return (struct dwarf_section){};
	return (struct dwarf_section){ data->d_buf, data->d_size };
}

bool dwarf_file_open(struct dwarf_file *file, const struct elf_image *image,
		     const struct elf_image *supplement)
{
	file->view = elf_view_map(image->fd);
	if (supplement)
		file->supplement_view = elf_view_map(supplement->fd);
	if (hide_other_sections(&file->view) + hide_other_sections(&file->supplement_view) >
	    MAX_UNPACKED_DWARF)
		return false;

	file->dwarf = unpack_and_begin(&file->view);
	if (!file->dwarf)
		return false;

	file->supplement = unpack_and_begin(&file->supplement_view);
	dwarf_setalt(file->dwarf, file->supplement);
	file->sections = (struct line_sections){
		.line = find_section(&file->view, ".debug_line"),
		.line_str = find_section(&file->view, ".debug_line_str"),
		.str = find_section(&file->view, ".debug_str"),
	};
	return true;
}

void dwarf_file_close(struct dwarf_file *file)
{
	dwarf_end(TAKE_PTR(file->dwarf));
	dwarf_end(TAKE_PTR(file->supplement));
	elf_view_close(&file->view);
	elf_view_close(&file->supplement_view);
}

void dwarf_file_step(struct dwarf_file *file)
{
	elf_view_step(&file->view);
	elf_view_step(&file->supplement_view);
}
