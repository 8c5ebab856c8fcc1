/*
 * Chooses a layout for a build of CPython.
 *
 * Most offsets hold for a whole minor version, but nothing promises that of the ones inside _PyRuntime and
 * PyInterpreterState. So the layouts that could fit are ranked by how well they match, and an offset counts
 * only if all those of the best rank agree on it. The size of _PyRuntime, which the symbol table gives, is a
 * fingerprint of the rest: it changes with most edits to those structs, with the C library's pthread types
 * and with debug counters. Without that match, the offsets that are optional are trusted only for an ordinary
 * build that lies between two known releases.
 */
#include <string.h>

#include "python/fields.h"

enum match {
	MATCH_NONE,
	MATCH_MINOR,
	MATCH_RUNTIME_SIZE,
	MATCH_RELEASE,
	MATCH_USER, /* of that very release */
};

static enum match match(const struct layout *layout, const struct build *build, uint64_t runtime_size)
{
	const struct build *known = &layout->build;
	bool same_size = runtime_size == layout->offsets.runtime_size;
	bool same_release = known->version == build->version && known->debug == build->debug;

	if (!version_same_series(known->version, build->version) || known->machine != build->machine ||
	    known->pointer_size != build->pointer_size || known->free_threaded != build->free_threaded ||
	    known->trace_refs != build->trace_refs)
		return MATCH_NONE;
	/* Structs keep changing until the first release candidate. */
	if (known->version != build->version &&
	    (version_is_alpha_or_beta(known->version) || version_is_alpha_or_beta(build->version)))
		return MATCH_NONE;

	if (same_release && layout->from_user)
		return MATCH_USER;
	if (same_size)
		return same_release ? MATCH_RELEASE : MATCH_RUNTIME_SIZE;
	return MATCH_MINOR;
}

static void keep_common(struct offsets *offsets, const struct offsets *other)
{
	FIELD_FOREACH(field)
		if (field_get(offsets, field) != field_get(other, field))
			field_set(offsets, field, PYTHON_ABSENT);
}

/* What these lead to is believed as it stands, whereas an object has its type checked. */
static void forget_optional(struct offsets *offsets)
{
	offsets->runtime_gil = PYTHON_ABSENT;
	offsets->runtime_collecting = PYTHON_ABSENT;
	offsets->walker.interpreter_gil = PYTHON_ABSENT;
	offsets->walker.interpreter_collecting = PYTHON_ABSENT;
}

int layout_set_choose(const struct layout_set *set, const struct build *build, uint64_t runtime_size,
		      struct layout *ret)
{
	bool older_known = false, newer_known = false;
	enum match best = MATCH_NONE;
	struct layout chosen = { 0 };

	for (size_t i = 0; i < set->layouts.count; i++) {
		const struct layout *layout = &set->layouts.items[i];
		enum match rank = match(layout, build, runtime_size);

		if (rank == MATCH_NONE || rank < best)
			continue;
		if (rank > best)
			chosen = *layout;
		best = rank;
		keep_common(&chosen.offsets, &layout->offsets);
		keep_common(&chosen.published, &layout->published);
		older_known |= layout->build.debug == build->debug && layout->build.version <= build->version;
		newer_known |= layout->build.debug == build->debug && layout->build.version >= build->version;
	}

	if (best == MATCH_NONE)
		return -ENOENT;
	if (best == MATCH_MINOR && !(older_known && newer_known))
		forget_optional(&chosen.offsets);
	/* It lies deep in the interpreter's state, and any other word there would pass for a count that stands still. */
	if (best == MATCH_MINOR)
		chosen.offsets.walker.interpreter_code_counter = PYTHON_ABSENT;

	chosen.build = *build;
	if (field_missing(&chosen))
		return -ENOENT;
	*ret = chosen;
	return 0;
}

static void shift(uint32_t *offset, uint32_t distance)
{
	if (*offset != PYTHON_ABSENT)
		*offset += distance;
}

int layout_apply_published(struct layout *layout, const uint8_t debug_offsets[static DEBUG_OFFSETS_SIZE])
{
	const struct python_layout *before = &layout->offsets.walker;
	struct offsets offsets = layout->offsets;
	struct python_layout *after = &offsets.walker;

	FIELD_FOREACH(field) {
		uint32_t position = field_get(&layout->published, field);
		uint64_t value;

		if (position == PYTHON_ABSENT)
			continue;
		memcpy(&value, debug_offsets + position, sizeof(value));
		if (value > OFFSET_LIMIT)
			return -EBADMSG;
		field_set(&offsets, field, value);
	}

	if (layout->published.walker.interpreter_collecting != PYTHON_ABSENT)
		after->interpreter_collecting =
			offsets.interpreter_gc == PYTHON_ABSENT ?
				PYTHON_ABSENT :
				offsets.interpreter_gc + after->interpreter_collecting;

	/* These lie behind the public part of a thread state, which grows in some patch releases. */
	if (layout->offsets.thread_size != PYTHON_ABSENT) {
		shift(&offsets.objects.thread_running_loop,
		      offsets.thread_size - layout->offsets.thread_size);
		shift(&offsets.objects.thread_task, offsets.thread_size - layout->offsets.thread_size);
	}

	/* co_version is not published. It lies between these two, and stays put if their distance does. */
	if (after->code_file - after->code_first_line != before->code_file - before->code_first_line)
		return -EBADMSG;
	after->code_version += after->code_first_line - before->code_first_line;
	after->str_compact_data += after->str_ascii_data - before->str_ascii_data;

	layout->offsets = offsets;
	return 0;
}
