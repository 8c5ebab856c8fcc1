/* Where a file lies in a process, by its segments. */
#include "helper/helper.h"

static uint64_t overlap(const struct elf_segment *segment, const struct mapped_file *mapping)
{
	uint64_t start = MAX(segment->extent.offset, mapping->offset);
	uint64_t end = MIN(segment->extent.offset + segment->extent.size,
			   mapping->offset + (mapping->end - mapping->start));

	return start < end ? end - start : 0;
}

/* Segments share pages of the file, so several may overlap a mapping. Code wins, then the larger share. */
static bool explains_better(const struct elf_segment *segment, const struct elf_segment *other,
			    const struct mapped_file *mapping)
{
	if ((segment->flags ^ other->flags) & PF_X)
		return segment->flags & PF_X;
	return overlap(segment, mapping) > overlap(other, mapping);
}

int file_facts_bias(const struct file_facts *facts, const struct mapped_file *mapping, uint64_t *ret)
{
	const struct elf_segment *best = NULL, *end = facts->segments + facts->segment_count;

	for (const struct elf_segment *segment = facts->segments; segment < end; segment++)
		if (overlap(segment, mapping) && (!best || explains_better(segment, best, mapping)))
			best = segment;
	if (!best)
		return -ENOENT;

	*ret = (mapping->start - mapping->offset) - (best->address - best->extent.offset);
	return 0;
}
