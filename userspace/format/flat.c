#include "format/flat.h"

#include <string.h>

#include "base/text.h"
#include "profile/names.h"
#include "profile/thread_labels.h"

/* Moves `raw` to the end of `label`, fit to stand between the semicolons of a folded line. */
static void move_escaped(struct buffer *label, struct buffer *raw)
{
	char *rest = raw->data;

	while (rest) {
		text_append_printable(label, strsep(&rest, ";"));
		if (rest)
			buffer_puts(label, "\\x3b");
	}
	label->failed |= raw->failed;
	buffer_truncate(raw, 0);
}

static int add_label(struct intern *set, const struct buffer *label, uint32_t *ret_id)
{
	if (buffer_status(label) < 0)
		return -ENOMEM;
	return MIN(intern_add(set, label->data, label->size, ret_id), 0);
}

static int add_frame(struct flat *flat, const struct frame *frame, uint32_t *ret_id)
{
	_cleanup_(buffer_clear) struct buffer raw = {}, label = {};
	int r;

	frame_append_label(&raw, frame);
	move_escaped(&label, &raw);
	r = add_label(&flat->frames, &label, ret_id);
	if (r == 0)
		*(const struct frame **)intern_value(&flat->frames, *ret_id) = frame;
	return r;
}

static int add_owner(struct flat *flat, const struct profile *profile, const struct sample *sample,
		     uint32_t *ret_id)
{
	_cleanup_(buffer_clear) struct buffer raw = {}, label = {};

	process_append_label(&raw, profile_process(profile, sample->process));
	move_escaped(&label, &raw);
	if (labels_number(sample->labels, LABEL_TID) || *labels_text(sample->labels, LABEL_THREAD)) {
		buffer_puts(&label, ";");
		thread_append_label(&raw, sample);
		move_escaped(&label, &raw);
	}
	return add_label(&flat->owners, &label, ret_id);
}

static int add_sample(struct flat *flat, const struct profile *profile, const struct sample *sample,
		      const uint32_t *frame_ids)
{
	uint32_t frames[PROFILE_MAX_DEPTH], owner, stack = 0;
	int r = add_owner(flat, profile, sample, &owner);

	if (r < 0)
		return r;

	for (size_t i = 0; i < sample->depth; i++)
		frames[i] = frame_ids[sample->frames[i]];
	r = stack_tree_add(&flat->stacks, frames, sample->depth, &stack);
	return IN_TURN(r, sample_table_add(&flat->samples, owner, stack, sample->value),
		       array_push(&flat->of_sample, (struct sample_entry){ owner, stack, sample->value }));
}

static int compare_entries(const void *first, const void *second)
{
	const struct sample_entry *a = first, *b = second;

	return a->owner != b->owner ? COMPARE(a->owner, b->owner) : COMPARE(a->stack, b->stack);
}

int flat_build(struct flat *flat, const struct profile *profile)
{
	_cleanup_free_ uint32_t *frame_ids = calloc(profile_frame_count(profile) + 1, sizeof(*frame_ids));
	struct sample_room room;
	int r = frame_ids ? 0 : -ENOMEM;

	flat->frames.value_size = sizeof(const struct frame *);
	for (uint32_t id = 0; id < profile_frame_count(profile) && r == 0; id++)
		r = add_frame(flat, profile_frame(profile, id), &frame_ids[id]);
	for (size_t i = 0; i < profile_sample_count(profile) && r == 0; i++)
		r = add_sample(flat, profile, profile_sample(profile, i, &room), frame_ids);

	array_sort(&flat->samples.entries, compare_entries);
	return r;
}

void flat_clear(struct flat *flat)
{
	intern_clear(&flat->frames);
	intern_clear(&flat->owners);
	stack_tree_clear(&flat->stacks);
	sample_table_clear(&flat->samples);
	array_clear(&flat->of_sample);
}
