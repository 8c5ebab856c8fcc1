#include "elf/elf_image.h"

#include <string.h>
#include <sys/stat.h>

/* Linked files have a few dozen of each. */
#define MAX_SEGMENTS 128
#define MAX_SECTIONS 1024
#define MAX_NOTES 64

#define SIZE_OF(image, type) ((image)->pointer_size == 8 ? sizeof(Elf64_##type) : sizeof(Elf32_##type))

static uint64_t read_word(const struct elf_image *image, struct reader *reader)
{
	return reader_unsigned(reader, image->pointer_size);
}

static struct elf_segment read_segment(const struct elf_image *image, struct reader *reader)
{
	struct elf_segment segment = { .type = reader_unsigned(reader, 4) };

	if (image->pointer_size == 8)
		segment.flags = reader_unsigned(reader, 4);
	segment.extent.offset = read_word(image, reader);
	segment.address = read_word(image, reader);
	read_word(image, reader); /* p_paddr */
	segment.extent.size = read_word(image, reader);
	read_word(image, reader); /* p_memsz */
	if (image->pointer_size == 4)
		segment.flags = reader_unsigned(reader, 4);
	read_word(image, reader); /* p_align */
	return segment;
}

void read_build_id(struct reader *reader, uint64_t size, char out[2 * MAX_BUILD_ID_SIZE + 1])
{
	out[0] = '\0';
	for (size_t i = 0; size <= MAX_BUILD_ID_SIZE && i < size; i++)
		snprintf(out + 2 * i, 3, "%02x", reader_byte(reader));
	if (reader->failed)
		out[0] = '\0';
}

static void find_build_id(struct elf_image *image, struct extent notes)
{
	struct reader reader;

	reader_init(&reader, image->fd, notes);
	for (int i = 0; i < MAX_NOTES && reader_has_more(&reader); i++) {
		Elf32_Nhdr note;
		char owner[sizeof(ELF_NOTE_GNU)] = "";

		reader_bytes(&reader, &note, sizeof(note));
		if (note.n_namesz == sizeof(owner))
			reader_bytes(&reader, owner, sizeof(owner));
		else
			reader_skip(&reader, roundup((uint64_t)note.n_namesz, 4));

		if (note.n_type == NT_GNU_BUILD_ID && memcmp(owner, ELF_NOTE_GNU, sizeof(owner)) == 0) {
			read_build_id(&reader, note.n_descsz, image->build_id);
			return;
		}
		reader_skip(&reader, roundup((uint64_t)note.n_descsz, 4));
	}
}

static int read_headers(struct elf_image *image)
{
	uint64_t segments_offset, segment_count;
	uint8_t ident[EI_NIDENT];
	struct reader reader;

	reader_init(&reader, image->fd, (struct extent){ 0, image->size });
	reader_bytes(&reader, ident, sizeof(ident));
	if (memcmp(ident, ELFMAG, SELFMAG) != 0 || ident[EI_DATA] != ELFDATA2LSB ||
	    (ident[EI_CLASS] != ELFCLASS32 && ident[EI_CLASS] != ELFCLASS64))
		return -ENOEXEC;

	image->pointer_size = ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	reader_skip(&reader, 2); /* e_type */
	image->machine = reader_unsigned(&reader, 2);
	reader_skip(&reader, 4); /* e_version */
	image->entry = read_word(image, &reader);
	segments_offset = read_word(image, &reader);
	image->sections_offset = read_word(image, &reader);
	reader_skip(&reader, 8); /* e_flags, e_ehsize, e_phentsize */
	segment_count = reader_unsigned(&reader, 2);
	reader_skip(&reader, 2); /* e_shentsize */
	image->section_count = reader_unsigned(&reader, 2);
	image->section_count = MIN(image->section_count, MAX_SECTIONS);
	image->names_section = reader_unsigned(&reader, 2);

	reader_seek(&reader, segments_offset);
	for (size_t i = 0; i < MIN(segment_count, MAX_SEGMENTS); i++)
		if (array_push(&image->segments, read_segment(image, &reader)) < 0)
			return -ENOMEM;
	return reader.failed ? -ENOEXEC : 0;
}

int elf_image_open(struct elf_image *image, int fd)
{
	struct elf_section section;
	struct stat status;
	int r;

	*image = (struct elf_image){ .fd = fd };
	if (fstat(fd, &status) < 0)
		return -errno;

	image->size = status.st_size;
	r = read_headers(image);
	if (r < 0)
		return r;

	ARRAY_FOREACH(segment, &image->segments)
		if (segment->type == PT_NOTE && !image->build_id[0])
			find_build_id(image, segment->extent);
	/* A debug file may have stale segments, or none. */
	if (!image->build_id[0] && elf_image_find_data(image, ".note.gnu.build-id", &section))
		find_build_id(image, section.extent);
	return 0;
}

void elf_image_clear(struct elf_image *image)
{
	closep(&image->fd);
	array_clear(&image->segments);
	*image = (struct elf_image){ .fd = -1 };
}

const struct elf_segment *elf_image_segment(const struct elf_image *image, uint32_t type)
{
	ARRAY_FOREACH(segment, &image->segments)
		if (segment->type == type)
			return segment;
	return NULL;
}

bool elf_image_locate(const struct elf_image *image, uint64_t address, struct extent *ret)
{
	ARRAY_FOREACH(segment, &image->segments) {
		uint64_t at = address - segment->address;

		if (segment->type == PT_LOAD && address >= segment->address && at < segment->extent.size) {
			*ret = (struct extent){ segment->extent.offset + at, segment->extent.size - at };
			return true;
		}
	}
	return false;
}

int elf_image_read(const struct elf_image *image, uint64_t address, void *out, size_t size)
{
	struct extent extent;

	if (!elf_image_locate(image, address, &extent) || size > extent.size)
		return -EFAULT;
	return read_exactly(image->fd, extent.offset, out, size);
}

/* Returns where the name is in the table of names. */
static uint32_t read_section(const struct elf_image *image, struct reader *headers, uint32_t index,
			     struct elf_section *section)
{
	uint32_t name;

	reader_seek(headers, headers->start + (uint64_t)index * SIZE_OF(image, Shdr));
	name = reader_unsigned(headers, 4);
	section->type = reader_unsigned(headers, 4);
	section->flags = read_word(image, headers);
	section->address = read_word(image, headers);
	section->extent.offset = read_word(image, headers);
	section->extent.size = read_word(image, headers);
	section->link = reader_unsigned(headers, 4);
	return name;
}

/* The first section from `index` on that has this name, or any name if that is NULL. */
static bool scan_sections(const struct elf_image *image, uint32_t index, const char *name,
			  struct elf_section *ret)
{
	struct extent table = { image->sections_offset, image->section_count * SIZE_OF(image, Shdr) };
	struct elf_section section;
	struct reader headers, names;

	reader_init(&headers, image->fd, table);
	read_section(image, &headers, image->names_section, &section);
	reader_init(&names, image->fd, section.extent);
	reader_byte(&names); /* brings a table of the usual size into the window */

	for (; index < image->section_count; index++) {
		reader_seek(&names, names.start + read_section(image, &headers, index, &section));
		reader_text(&names, section.name, sizeof(section.name));
		if (headers.failed || names.failed)
			return false;
		if (!name || strcmp(section.name, name) == 0) {
			*ret = section;
			return true;
		}
	}
	return false;
}

bool elf_image_section_at(const struct elf_image *image, uint32_t index, struct elf_section *ret)
{
	return scan_sections(image, index, NULL, ret);
}

bool elf_image_find_section(const struct elf_image *image, const char *name, struct elf_section *ret)
{
	return scan_sections(image, 0, name, ret);
}

bool elf_image_find_data(const struct elf_image *image, const char *name, struct elf_section *ret)
{
	return elf_image_find_section(image, name, ret) && ret->type != SHT_NOBITS && ret->extent.size;
}
