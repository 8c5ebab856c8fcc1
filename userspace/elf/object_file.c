/* What other folders may ask of an open file. object_cache.c owns the files. */
#include "elf/object_file.h"

#include "elf/elf_symbols.h"
#include "elf/object_cache.h"

uint16_t object_file_machine(const struct object_file *file)
{
	return file->image.machine;
}

unsigned object_file_pointer_size(const struct object_file *file)
{
	return file->image.pointer_size;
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
