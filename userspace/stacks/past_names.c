#include "stacks/past_names.h"

/* Some 8,000 threads. */
#define MAX_GENERATION_BYTES (1 << 20)
#define ID_SIZE offsetof(struct thread_key, start)

struct past_name {
	uint64_t start;
	uint32_t name;
};

static void generation_clear(struct name_generation *generation)
{
	intern_clear(&generation->threads);
	intern_clear(&generation->names);
}

void past_names_clear(struct past_names *past)
{
	generation_clear(&past->current);
	generation_clear(&past->old);
}

int past_names_add(struct past_names *past, const struct thread_key *key, const char *name)
{
	struct name_generation *current = &past->current;
	struct past_name *entry;
	uint32_t name_id, id;

	if (current->threads.bytes + current->names.bytes > MAX_GENERATION_BYTES) {
		generation_clear(&past->old);
		past->old = TAKE(*current, (struct name_generation){});
	}

	current->threads.value_size = sizeof(*entry);
	if (intern_add_text(&current->names, name, &name_id) < 0 ||
	    intern_add(&current->threads, key, ID_SIZE, &id) < 0)
		return -ENOMEM;

	entry = intern_value(&current->threads, id);
	*entry = (struct past_name){ key->start ?: entry->start, name_id };
	return 0;
}

static const char *find_in(const struct name_generation *generation, const struct thread_key *key)
{
	const struct past_name *entry;
	uint32_t id;

	if (!intern_find(&generation->threads, key, ID_SIZE, &id))
		return NULL;

	entry = intern_value(&generation->threads, id);
	return !key->start || key->start == entry->start ? intern_key(&generation->names, entry->name) : NULL;
}

const char *past_names_find(const struct past_names *past, const struct thread_key *key)
{
	return find_in(&past->current, key) ?: find_in(&past->old, key);
}
