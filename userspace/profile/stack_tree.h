/* The two containers that hold most of a profile, packed tightly. A zeroed one of either is empty. */
#pragma once

#include "base/array.h"

/* Finds items by the pair of numbers that they start with, which it does not store a second time. */
struct pair_index {
	uint32_t *slots; /* an item's position plus one; 0 in an empty slot */
	size_t size;
	size_t count;
};

/*
 * A prefix tree at four bytes a frame. What is new in a stack is appended as a run of cells: STACK_BRANCH
 * plus the position of the frame that it hangs from, and then its frames, each the child of the one before. A
 * stack's id is the position of its leaf. Cell 0 is the root.
 */
struct stack_tree {
	ARRAY(uint32_t) cells;
	struct pair_index branches;
};

#define STACK_BRANCH UINT32_C(0x80000000)

/* Frames are numbers below STACK_BRANCH, root first, and there is at least one. */
int stack_tree_add(struct stack_tree *tree, const uint32_t *frames, size_t depth, uint32_t *ret_id);
bool stack_tree_find(const struct stack_tree *tree, const uint32_t *frames, size_t depth, uint32_t *ret_id);
/* Writes the frames so that they end just before `end`, and returns the first. */
uint32_t *stack_tree_spell(const struct stack_tree *tree, uint32_t id, uint32_t *end);
size_t stack_tree_memory(const struct stack_tree *tree);
void stack_tree_clear(struct stack_tree *tree);

struct ledger_entry {
	uint32_t owner;
	uint32_t stack;
	uint64_t nanoseconds;
};

/* Time by owner and stack, in the order first seen. */
struct ledger {
	ARRAY(struct ledger_entry) entries;
	struct pair_index index;
};

int ledger_add(struct ledger *ledger, uint32_t owner, uint32_t stack, uint64_t nanoseconds);
bool ledger_has(const struct ledger *ledger, uint32_t owner, uint32_t stack);
size_t ledger_memory(const struct ledger *ledger);
void ledger_clear(struct ledger *ledger);
