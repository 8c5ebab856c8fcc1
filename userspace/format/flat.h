/*
 * A profile as the text formats show it. They leave out native lines, build ids and all labels but the
 * thread's, so frames and samples that differ only there become one.
 */
#pragma once

#include "base/intern.h"
#include "profile/profile.h"
#include "profile/sample_table.h"
#include "profile/stack_tree.h"

/* Labels are printable and have no ";". It points into the profile. A zeroed one is empty. */
struct flat {
	struct intern frames; /* by label */
	struct intern owners; /* "process 1:a", or "process 1:a;thread 2:b" */
	struct stack_tree stacks;
	struct sample_table samples; /* sorted by owner, and closed to additions */
	ARRAY(struct sample_entry) of_sample; /* what each of the profile's samples became */
};

int flat_build(struct flat *flat, const struct profile *profile);
/* Suits _cleanup_(). */
void flat_clear(struct flat *flat);

/* One of the frames that have this label. */
static inline const struct frame *flat_frame(const struct flat *flat, uint32_t id)
{
	return *(const struct frame **)intern_value(&flat->frames, id);
}
