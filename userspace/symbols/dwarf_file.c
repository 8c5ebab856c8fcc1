#include "symbols/dwarf_file.h"

#define MAX_UNPACKED_DWARF (UINT64_C(24) << 20)

static const char *const section_names[DWARF_SECTIONS] = {
	[SECTION_INFO] = ".debug_info",		[SECTION_LINE] = ".debug_line",
	[SECTION_ABBREV] = ".debug_abbrev",	[SECTION_STR] = ".debug_str",
	[SECTION_LINE_STR] = ".debug_line_str", [SECTION_STR_OFFSETS] = ".debug_str_offsets",
	[SECTION_ADDR] = ".debug_addr",		[SECTION_RANGES] = ".debug_ranges",
	[SECTION_RNGLISTS] = ".debug_rnglists",
};

/* `room` is how much more may be unpacked. */
static bool open_section(struct dwarf_file *file, int fd, enum dwarf_section which, uint64_t *room)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_view_find_section(&file->view, section_names[which], &header);
	size_t prefix = gelf_getclass(file->view.elf) == ELFCLASS64 ? sizeof(Elf64_Chdr) : sizeof(Elf32_Chdr);
	const Elf_Data *data;
	GElf_Chdr packing;

	if (section && (header.sh_flags & SHF_COMPRESSED)) {
		if (!gelf_getchdr(section, &packing) || packing.ch_size > *room)
			return false;

		*room -= packing.ch_size;
		if (packing.ch_type == ELFCOMPRESS_ZLIB)
			return stream_open_packed(
				       &file->sections[which], fd,
				       (struct extent){ header.sh_offset + prefix, header.sh_size - prefix },
				       packing.ch_size) == 0;
		if (elf_compress(section, 0, 0) < 0)
			return true;
		elf_view_drop_pages(&file->view);
	}

	data = elf_getdata(section, NULL);
	if (data)
		file->sections[which] = stream_of_memory(data->d_buf, data->d_size);
	return true;
}

static bool open_sections(struct dwarf_file *file, int fd, uint64_t *room)
{
	file->view = elf_view_map(fd);
	for (size_t i = 0; i < DWARF_SECTIONS; i++)
		if (!open_section(file, fd, i, room))
			return false;
	return true;
}

static void hold_sections(struct dwarf_file *file)
{
	for (size_t i = SECTION_ABBREV; i < DWARF_SECTIONS; i++)
		stream_hold_all(&file->sections[i]);
}

bool dwarf_file_open(struct dwarf_file *file, const struct elf_image *image,
		     const struct elf_image *supplement)
{
	uint64_t room = MAX_UNPACKED_DWARF;

	if (!open_sections(file, image->fd, &room) || !file->sections[SECTION_INFO].size)
		return false;

	if (supplement) {
		file->supplement = calloc(1, sizeof(*file->supplement));
		if (!file->supplement || !open_sections(file->supplement, supplement->fd, &room))
			return false;
		stream_hold_all(&file->supplement->sections[SECTION_INFO]);
		hold_sections(file->supplement);
	}
	hold_sections(file);
	return true;
}

static void close_sections(struct dwarf_file *file)
{
	for (size_t i = 0; i < DWARF_SECTIONS; i++)
		stream_close(&file->sections[i]);
	elf_view_close(&file->view);
}

void dwarf_file_close(struct dwarf_file *file)
{
	if (file->supplement)
		close_sections(file->supplement);
	free(TAKE_PTR(file->supplement));
	close_sections(file);
}

void dwarf_file_step(struct dwarf_file *file)
{
	elf_view_step(&file->view);
	if (file->supplement)
		elf_view_step(&file->supplement->view);
}
