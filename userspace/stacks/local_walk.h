/* The stack walkers as they run in this process. A view that is handed out lasts until the next walk. */
#pragma once

#include "kernel/rule_store.h"
#include "process/tracker.h"
#include "stacks/code_table.h"

struct local_walker;

/* Borrows all three. Walks teach the kernel each rule and mapping that they use. */
int local_walker_new(struct tracker *tracker, struct rule_store *rules, struct code_table *codes,
		     struct local_walker **ret);
void local_walker_free(struct local_walker *local);

/* Finishes the native stack from the sample's copy of it. */
int local_walk_finish(struct local_walker *local, struct process *process, struct sample_view *view);

/*
 * Walks both stacks of a thread that is off the CPU, in the process's memory. Small reads are remembered,
 * since every thread searches the same lists, until local_walk_forget(): threads must stay blocked all that
 * time.
 */
int local_walk_blocked(struct local_walker *local, struct process *process, struct sample_view *view);
void local_walk_forget(struct local_walker *local);

/* Reads again a code object that the kernel could not send whole. Returns the bytes that this took. */
int local_walk_recover(struct local_walker *local, const struct process *process,
		       const struct code_record *record);
