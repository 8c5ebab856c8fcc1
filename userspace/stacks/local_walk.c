#include "stacks/local_walk.h"

#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/procfs.h"
#include "process/proc_scan.h"

#define WALK_ROUTINE static
#define CODE_PART_LIMIT (1 << 20)
#include "walk/native.h"
#include "walk/python.h"

#define MAX_REMEMBERED_BYTES (2 << 20)

struct local_walker {
	struct tracker *tracker;
	struct rule_store *rules;
	struct code_table *codes;
	struct intern remembered;
	uint64_t walks;

	/* The walk in hand reads a thread's memory, or else a copy of its stack. */
	struct process *process;
	pid_t tid;
	bool remember;
	const char *copy;
	uint64_t copy_start, copy_size;
	int error;

	struct thread_hint hint;
	struct walker walker;
};

struct read_key {
	uint64_t image, address, size;
};

/* The walkers pass no context to their host, since BPF cannot. */
static _Thread_local struct local_walker *active;

int local_walker_new(struct tracker *tracker, struct rule_store *rules, struct code_table *codes,
		     struct local_walker **ret)
{
	/* Most of it is room for large line tables, which stays untouched. */
	struct local_walker *local = calloc(1, sizeof(*local));

	if (!local)
		return -ENOMEM;

	local->tracker = tracker;
	local->rules = rules;
	local->codes = codes;
	local->remembered.value_size = STRUCT_SIZE;
	*ret = local;
	return 0;
}

void local_walk_forget(struct local_walker *local)
{
	intern_clear(&local->remembered);
}

void local_walker_free(struct local_walker *local)
{
	if (local)
		local_walk_forget(local);
	free(local);
}

/* A window may reach a little beyond either end of the copy, where nothing is wanted. */
static bool read_copy(const struct local_walker *local, char *out, uint64_t size, uint64_t address)
{
	uint64_t start = MAX(address, local->copy_start);
	uint64_t end = MIN(address + size, local->copy_start + local->copy_size);

	if (start >= end)
		return false;

	memset(out, 0, size);
	memcpy(out + (start - address), local->copy + (start - local->copy_start), end - start);
	return true;
}

static bool read_thread(struct local_walker *local, void *out, uint64_t size, uint64_t address)
{
	const struct read_key key = { local->walker.sample.header.image, address, size };
	bool remember = local->remember && size <= STRUCT_SIZE;
	uint32_t id;

	if (remember && intern_find(&local->remembered, &key, sizeof(key), &id)) {
		memcpy(out, intern_value(&local->remembered, id), size);
		return true;
	}
	if (procfs_read_memory(local->tid, address, out, size) < 0)
		return false;

	if (remember && local->remembered.bytes < MAX_REMEMBERED_BYTES &&
	    intern_add(&local->remembered, &key, sizeof(key), &id) > 0)
		memcpy(intern_value(&local->remembered, id), out, size);
	return true;
}

WALK_INLINE struct walker *walker_at(_unused_ __u32 slot)
{
	return &active->walker;
}

WALK_INLINE bool walk_read(void *out, __u64 size, __u64 address)
{
	return active->tid ? read_thread(active, out, size, address) : read_copy(active, out, size, address);
}

WALK_INLINE __u64 walk_seed(void)
{
	return active->tracker->programs->seed;
}

WALK_INLINE struct thread_hint *walk_thread_hint(_unused_ __u32 tid)
{
	active->hint.key = 0;
	return &active->hint;
}

WALK_INLINE bool walk_code_was_sent(__u64 id)
{
	return map_get(&active->codes->current.by_id, id);
}

WALK_INLINE void walk_send_code(struct walker *walker)
{
	struct code_view view;
	int r = IN_TURN(code_view_parse(&walker->code, sizeof(walker->code) + walker->code_size, &view),
			code_table_add(active->codes, &view));

	active->error = active->error ?: r;
}

WALK_ROUTINE int walk_find_rule(_unused_ __u32 slot, __u64 pc)
{
	struct mapping *mapping = space_find(&active->process->space, pc);
	struct walker *walker = &active->walker;

	if (!mapping) {
		/* Only the first address is sure to be code. */
		if (!walker->sample.native_count)
			active->process->next_sync = 0;
		return WALK_FAILED;
	}

	walker->found.code = mapping_code(mapping, pc);
	walker->found.rule = walker->target.guess;
	active->error = active->error ?: tracker_want(active->tracker, active->process, mapping);
	if (!active->error && mapping->module->file)
		active->error = rule_store_find(active->rules, mapping->module->file, walker->found.code,
						&walker->found.rule);
	return active->error ? WALK_FAILED : WALK_MORE;
}

static struct walker *activate(struct local_walker *local, const struct process *process, pid_t tid)
{
	active = local;
	local->tid = tid;
	local->remember = false;
	local->error = 0;
	local->walker.target = process->target;
	/* The walker must remember no rule, since asking for one is what teaches it to the kernel. */
	local->walker.target.space_digest = hash_number(++local->walks);
	return &local->walker;
}

static struct walker *begin_walk(struct local_walker *local, struct process *process, pid_t tid,
				 const struct sample_view *view)
{
	struct walker *walker = activate(local, process, tid);
	size_t size = (const char *)view->stack - (const char *)view->kernel;

	local->process = process;
	walker->sample = *view->sample;
	walker->sample.stack_size = 0;
	walker->used = size / sizeof(*walker->words);
	memcpy(walker->words, view->kernel, size);
	return walker;
}

static int end_walk(struct local_walker *local, struct sample_view *view)
{
	struct walker *walker = &local->walker;

	return IN_TURN(local->error, sample_view_parse(&walker->sample,
						       sizeof(walker->sample) + sizeof(walker->words), view));
}

int local_walk_finish(struct local_walker *local, struct process *process, struct sample_view *view)
{
	struct walker *walker = begin_walk(local, process, 0, view);

	local->copy = view->stack;
	local->copy_start = view->sample->registers.sp - view->sample->stack_lead;
	local->copy_size = view->sample->stack_size;
	walk_native(walker, 0);
	return end_walk(local, view);
}

int local_walk_blocked(struct local_walker *local, struct process *process, struct sample_view *view)
{
	struct walker *walker = begin_walk(local, process, (pid_t)view->sample->tid, view);

	local->remember = true;
	if (walker->target.has_python)
		walk_python(walker, 0);
	walk_native(walker, 0);
	return end_walk(local, view);
}

int local_walk_recover(struct local_walker *local, const struct process *process,
		       const struct code_record *record)
{
	pid_t tid = process->target.has_python ? proc_living_thread(process->pid) : 0;
	struct walker *walker = activate(local, process, tid);
	bool readable;

	if (tid <= 0 || fetch_code(walker, record->address, &readable) != WALK_MORE || !readable)
		return 0;

	/* The object may have made way for another since. */
	walker->sample.header = record->header;
	forget_objects(walker);
	identify_code(walker, 0, record->address, true);
	if (walker->code.id != record->id && !(record->flags & CODE_WEAK_ID))
		return 0;

	walker->code.id = record->id;
	describe_code(0, true);
	walk_send_code(walker);
	return local->error ?: (int)walker->code_size;
}
