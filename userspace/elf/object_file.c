/* What other folders may ask of an open file. object_open.c finds files, and object_cache.c owns them. */
#include "elf/object_file.h"

#include "elf/elf_symbols.h"
#include "elf/object_cache.h"

uint64_t object_file_id(const struct object_file *file)
{
	return file->id;
}

uint16_t object_file_machine(const struct object_file *file)
{
	return file->image.machine;
}

unsigned object_file_pointer_size(const struct object_file *file)
{
	return file->image.pointer_size;
}

const char *object_file_build_id(const struct object_file *file)
{
	return file->image.build_id;
}

static uint64_t overlap(const struct elf_segment *segment, const struct mapped_file *mapping)
{
	uint64_t start = MAX(segment->extent.offset, mapping->offset);
	uint64_t end = MIN(segment->extent.offset + segment->extent.size,
			   mapping->offset + (mapping->end - mapping->start));

	return segment->type == PT_LOAD && start < end ? end - start : 0;
}

/* Segments share pages of the file, so several may overlap a mapping. Code wins, then the larger share. */
static bool explains_better(const struct elf_segment *segment, const struct elf_segment *other,
			    const struct mapped_file *mapping)
{
	if ((segment->flags ^ other->flags) & PF_X)
		return segment->flags & PF_X;
	return overlap(segment, mapping) > overlap(other, mapping);
}

int object_file_bias(const struct object_file *file, const struct mapped_file *mapping, uint64_t *ret)
{
	const struct elf_segment *best = NULL;

	ARRAY_FOREACH(segment, &file->image.segments)
		if (overlap(segment, mapping) && (!best || explains_better(segment, best, mapping)))
			best = segment;
	if (!best)
		return -ENOENT;

	*ret = (mapping->start - mapping->offset) - (best->address - best->extent.offset);
	return 0;
}

int object_file_lookup(const struct object_file *file, const char *name, uint64_t *ret_address,
		       uint64_t *ret_size)
{
	struct elf_symbol symbol;

	if (!elf_symbols_lookup(&file->image, ".dynsym", name, &symbol) &&
	    !elf_symbols_lookup(&file->image, ".symtab", name, &symbol))
		return -ENOENT;

	*ret_address = symbol.address;
	if (ret_size)
		*ret_size = symbol.size;
	return 0;
}

int object_file_section(const struct object_file *file, const char *name, uint64_t *ret_address,
			uint64_t *ret_size)
{
	struct elf_section section;

	if (!elf_image_find_section(&file->image, name, &section))
		return -ENOENT;

	*ret_address = section.address;
	*ret_size = section.extent.size;
	return 0;
}

int object_file_read(const struct object_file *file, uint64_t address, void *out, size_t size)
{
	return elf_image_read(&file->image, address, out, size);
}
