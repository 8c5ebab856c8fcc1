#include "profile/stack_tree.h"

#include <string.h>

#include "base/hash.h"

/* Where an index finds its keys: item N starts at `start + N * stride`. */
struct items {
	const char *start;
	size_t stride;
};

#define ITEMS_OF(array) ((struct items){ (const char *)(array)->items, sizeof(*(array)->items) })

static uint64_t pair_at(const void *address)
{
	uint64_t pair;

	memcpy(&pair, address, sizeof(pair));
	return pair;
}

static uint64_t pair_of(struct items items, uint32_t position)
{
	return pair_at(items.start + position * items.stride);
}

static uint32_t *index_slot(const struct pair_index *index, struct items items, uint64_t pair)
{
	for (size_t i = hash_number(pair);; i++) {
		uint32_t *slot = &index->slots[i & (index->size - 1)];

		if (!*slot || pair_of(items, *slot - 1) == pair)
			return slot;
	}
}

/* The item's position plus one, or 0. */
static uint32_t index_find(const struct pair_index *index, struct items items, uint32_t first,
			   uint32_t second)
{
	return index->count ? *index_slot(index, items, pair_at((uint32_t[]){ first, second })) : 0;
}

static int index_add(struct pair_index *index, struct items items, uint32_t position)
{
	if (index->count >= index->size / 4 * 3) {
		struct pair_index grown = { .size = MAX(index->size * 2, 16), .count = index->count };

		grown.slots = calloc(grown.size, sizeof(*grown.slots));
		if (!grown.slots)
			return -ENOMEM;

		for (size_t i = 0; i < index->size; i++)
			if (index->slots[i])
				*index_slot(&grown, items, pair_of(items, index->slots[i] - 1)) =
					index->slots[i];
		free(index->slots);
		*index = grown;
	}

	*index_slot(index, items, pair_of(items, position)) = position + 1;
	index->count++;
	return 0;
}

/* Returns how many of the frames are in the tree already, and the position of the last of those. */
static size_t descend(const struct stack_tree *tree, const uint32_t *frames, size_t depth, uint32_t *ret)
{
	uint32_t position = 0, child;
	size_t known;

	for (known = 0; known < depth; known++, position = child) {
		child = position + 1;
		if (child < tree->cells.count && tree->cells.items[child] == frames[known])
			continue;

		/* One past a branch cell is its first frame. */
		child = index_find(&tree->branches, ITEMS_OF(&tree->cells), STACK_BRANCH | position,
				   frames[known]);
		if (!child)
			break;
	}

	*ret = position;
	return known;
}

bool stack_tree_find(const struct stack_tree *tree, const uint32_t *frames, size_t depth, uint32_t *ret_id)
{
	return descend(tree, frames, depth, ret_id) == depth;
}

int stack_tree_add(struct stack_tree *tree, const uint32_t *frames, size_t depth, uint32_t *ret_id)
{
	uint32_t parent;
	size_t known = descend(tree, frames, depth, &parent), start = tree->cells.count;
	size_t end = start + 1 + depth - known;

	if (known == depth) {
		*ret_id = parent;
		return 0;
	}
	if (end >= STACK_BRANCH || array_reserve(&tree->cells, end) < 0)
		return -ENOMEM;

	tree->cells.items[start] = STACK_BRANCH | parent;
	memcpy(&tree->cells.items[start + 1], &frames[known], (depth - known) * sizeof(*frames));
	if (index_add(&tree->branches, ITEMS_OF(&tree->cells), start) < 0)
		return -ENOMEM;

	tree->cells.count = end;
	*ret_id = end - 1;
	return 0;
}

uint32_t *stack_tree_spell(const struct stack_tree *tree, uint32_t id, uint32_t *end)
{
	while (id) {
		uint32_t cell = tree->cells.items[id--];

		if (cell & STACK_BRANCH)
			id = cell & ~STACK_BRANCH;
		else
			*--end = cell;
	}
	return end;
}

size_t stack_tree_memory(const struct stack_tree *tree)
{
	return (tree->cells.count + tree->branches.size) * sizeof(uint32_t);
}

void stack_tree_clear(struct stack_tree *tree)
{
	array_clear(&tree->cells);
	free(tree->branches.slots);
	*tree = (struct stack_tree){};
}

int ledger_add(struct ledger *ledger, uint32_t owner, uint32_t stack, uint64_t nanoseconds)
{
	uint32_t number = index_find(&ledger->index, ITEMS_OF(&ledger->entries), owner, stack);

	if (number) {
		ledger->entries.items[number - 1].nanoseconds += nanoseconds;
		return 0;
	}

	if (array_push(&ledger->entries, (struct ledger_entry){ owner, stack, nanoseconds }) < 0)
		return -ENOMEM;
	if (index_add(&ledger->index, ITEMS_OF(&ledger->entries), ledger->entries.count - 1) < 0) {
		ledger->entries.count--;
		return -ENOMEM;
	}
	return 0;
}

bool ledger_has(const struct ledger *ledger, uint32_t owner, uint32_t stack)
{
	return index_find(&ledger->index, ITEMS_OF(&ledger->entries), owner, stack);
}

size_t ledger_memory(const struct ledger *ledger)
{
	return ledger->entries.count * sizeof(struct ledger_entry) + ledger->index.size * sizeof(uint32_t);
}

void ledger_clear(struct ledger *ledger)
{
	array_clear(&ledger->entries);
	free(ledger->index.slots);
	*ledger = (struct ledger){};
}
