#include "profiler/recorder.h"

#include <bpf/bpf.h>
#include <string.h>

#include "base/clock.h"
#include "kernel/host.h"
#include "process/proc_scan.h"
#include "render/render.h"
#include "stacks/raw_stack.h"

#define MAX_TALLY_BYTES (6 << 20)
#define MAX_CODE_BYTES (8 << 20)
#define MAX_THREADS 32768
#define MAX_IDLE_MODULES 256

/* What may be read each second of code objects that the kernel could not send, and the least for one. */
#define RECOVERY_BYTES (8 << 20)
#define RECOVERY_OVERHEAD 4096

DEFINE_CLEANUP(struct recorder *, recorder_free)

static int begin_profile(struct recorder *recorder)
{
	const struct profile_info info = { .type = recorder->options->types.items[0],
					   .period = recorder->period };

	recorder->profile_number++;
	return profile_new(&info, &recorder->profile);
}

static int find_profile_id(struct recorder *recorder, struct process *process, uint32_t *ret)
{
	if (process->profile_number != recorder->profile_number) {
		int r = process_add_to_profile(process, recorder->profile, &process->profile_id);

		if (r < 0)
			return r;
		process->profile_number = recorder->profile_number;
	}
	*ret = process->profile_id;
	return 0;
}

int recorder_add_lost(struct recorder *recorder, uint64_t ticks)
{
	/* The kernel does not say whose they were. */
	const struct profile_process unknown = { .name = "unknown" };
	bool alone = recorder->tracker->seen == 1 && profile_process_count(recorder->profile) == 1;
	uint32_t process = 0;

	if (ticks && !alone && profile_add_process(recorder->profile, &unknown, &process) < 0)
		return -ENOMEM;
	return profile_add_lost(recorder->profile, process, ticks * recorder->period);
}

static int count_sample(struct recorder *recorder, struct process *process, const struct sample_view *view,
			uint16_t more_flags, uint64_t nanoseconds)
{
	struct raw_stack *stack = &recorder->scratch;
	int r;

	if (process->ignored || (recorder->options->gil_only && !(view->sample->flags & SAMPLE_GIL_HELD))) {
		recorder->counters.samples_filtered++;
		return 0;
	}

	r = find_profile_id(recorder, process, &stack->process);
	if (r == 0 && recorder->options->threads)
		r = thread_table_add(&recorder->threads, view->sample, &stack->thread);
	if (r < 0)
		return r;

	raw_stack_fill(stack, view, process);
	stack->flags |= more_flags;
	recorder->counters.samples_written++;
	return tally_add(&recorder->tally, stack, (struct weight){ 1, nanoseconds });
}

static int count_wait(void *context, const struct record *who, const struct sample_view *view, bool runnable,
		      uint64_t nanoseconds)
{
	struct recorder *recorder = context;
	struct process *process = map_get(&recorder->tracker->by_image, who->image);
	uint32_t id;

	if (!process || process->ignored || recorder->pick)
		return 0;

	recorder->counters.samples_taken++;
	if (view)
		return count_sample(recorder, process, view, runnable ? SAMPLE_RUNNABLE : 0, nanoseconds);

	recorder->counters.samples_lost++;
	return IN_TURN(find_profile_id(recorder, process, &id),
		       profile_add_lost(recorder->profile, id, nanoseconds));
}

int recorder_new(struct tracker *tracker, struct programs *programs, struct recorder **ret)
{
	_cleanup_(recorder_freep) struct recorder *recorder = calloc(1, sizeof(*recorder));
	int r;

	if (!recorder)
		return -ENOMEM;

	recorder->tracker = tracker;
	recorder->options = tracker->options;
	recorder->period = NS_PER_SECOND / tracker->options->frequency;
	recorder->stopped = UINT64_MAX;
	recorder->recovery_allowance = RECOVERY_BYTES;
	recorder->rules.programs = programs;
	recorder->waits = (struct wait_table){ .account = count_wait, .context = recorder };

	r = IN_TURN(local_walker_new(programs->seed, &recorder->walker),
		    kernel_symbols_new(host_names_addresses() ? programs_name_address : NULL, programs,
				       &recorder->kernel_symbols),
		    begin_profile(recorder));
	if (r < 0)
		return r;

	*ret = TAKE_PTR(recorder);
	return 0;
}

void recorder_free(struct recorder *recorder)
{
	if (!recorder)
		return;

	profile_free(recorder->profile);
	kernel_symbols_free(recorder->kernel_symbols);
	tally_clear(&recorder->tally);
	thread_table_clear(&recorder->threads);
	wait_table_clear(&recorder->waits);
	local_walker_free(recorder->walker);
	code_table_clear(&recorder->codes);
	rule_store_clear(&recorder->rules);
	free(recorder);
}

struct walk {
	struct recorder *recorder;
	struct process *process;
};

struct live {
	struct memory_reader reader;
	pid_t tid;
};

static bool read_live(struct memory_reader *reader, uint64_t address, void *out, size_t size)
{
	return procfs_read_memory(((struct live *)reader)->tid, address, out, size) == 0;
}

static int find_rule(void *context, uint64_t pc, uint64_t *ret_code, struct unwind_rule *ret_rule)
{
	const struct walk *walk = context;
	struct mapping *mapping = space_find(&walk->process->space, pc);
	int r;

	if (!mapping)
		return 0;

	*ret_code = mapping_code(mapping, pc);
	*ret_rule = walk->process->target.guess;
	r = tracker_want(walk->recorder->tracker, walk->process, mapping);
	if (r == 0 && mapping->module->file)
		r = rule_store_find(&walk->recorder->rules, mapping->module->file, *ret_code, ret_rule);
	return r ?: 1;
}

static bool has_code(void *context, uint64_t id)
{
	return map_get(&((struct walk *)context)->recorder->codes.current.by_id, id);
}

static int add_walked_code(void *context, const struct code_view *view)
{
	return code_table_add(&((struct walk *)context)->recorder->codes, view);
}

#define SUBJECT(recorder, process)                                                                   \
	(&(struct walk_subject){ &(process)->target, &(struct walk){ recorder, process }, find_rule, \
				 has_code, add_walked_code })

static int add_finished(struct recorder *recorder, struct process *process, const struct sample_view *view)
{
	uint32_t thread;

	if (recorder->pick && !recorder->pick(recorder->pick_context, view->sample))
		return 0;
	if (recorder->pick || !(view->sample->flags & SAMPLE_OFF_CPU))
		return count_sample(recorder, process, view, 0, recorder->period);

	/* When the wait ends the thread may be about to exit, and too late to ask for its name. */
	if (recorder->options->threads && thread_table_add(&recorder->threads, view->sample, &thread) < 0)
		return -ENOMEM;
	return wait_table_begin(&recorder->waits, view);
}

static int add_sample(struct recorder *recorder, const struct record *record, size_t size)
{
	struct profiler_counters *counters = &recorder->counters;
	struct process *process;
	struct sample_view view;
	int r = IN_TURN(sample_view_parse(record, size, &view),
			tracker_process_of(recorder->tracker, record, &process));

	if (r != 0)
		return r;
	if (view.sample->native_status != WALK_NEEDS_RULE) {
		counters->samples_in_kernel++;
		return add_finished(recorder, process, &view);
	}

	++*(view.sample->stack_size ? &counters->samples_slow_path : &counters->samples_over_budget);
	return local_walk_finish(recorder->walker, SUBJECT(recorder, process), &view) ?:
		       add_finished(recorder, process, &view);
}

static int add_code(struct recorder *recorder, const struct record *record, size_t size)
{
	const struct process *process = map_get(&recorder->tracker->by_image, record->image);
	struct code_view view;
	int r = code_view_parse(record, size, &view) ?: code_table_add(&recorder->codes, &view);

	if (r < 0 || !process || recorder->recovery_allowance <= 0 ||
	    code_table_find(&recorder->codes, view.code->id)->whole)
		return r;

	recorder->recovery_allowance -= RECOVERY_OVERHEAD;
	return local_walk_read_code(recorder->walker, SUBJECT(recorder, (struct process *)process),
				    &(struct live){ { read_live }, proc_living_thread(process->pid) }.reader,
				    view.code);
}

static int add_wait_end(struct recorder *recorder, const struct record *record, size_t size)
{
	struct wait_end_record end;

	if (size < sizeof(end))
		return -EBADMSG;

	memcpy(&end, record, sizeof(end));
	end.header.time = MIN((uint64_t)end.header.time, recorder->stopped);
	return wait_table_end(&recorder->waits, &end);
}

int recorder_add(struct recorder *recorder, const struct record *record, size_t size)
{
	switch (record->type) {
	case RECORD_SAMPLE:
		return add_sample(recorder, record, size);
	case RECORD_CODE:
		return add_code(recorder, record, size);
	case RECORD_WAIT_END:
		return add_wait_end(recorder, record, size);
	default:
		return -EBADMSG;
	}
}

static bool is_still_blocked(void *context, const struct sample_record *sample)
{
	const struct recorder *recorder = context;
	struct wait_entry wait;

	return bpf_map_lookup_elem(recorder->tracker->programs->waits, &sample->task, &wait) == 0 &&
	       wait.since == sample->header.time;
}

void recorder_doubt_waits(struct recorder *recorder)
{
	wait_table_prune(&recorder->waits, is_still_blocked);
}

static int add_blocked(struct recorder *recorder, struct sample_view view)
{
	struct process *process;
	int r;

	if (wait_table_has(&recorder->waits, view.sample))
		return 0;

	r = IN_TURN(tracker_process_of(recorder->tracker, &view.sample->header, &process),
		    local_walk_thread(recorder->walker, SUBJECT(recorder, process),
				      &(struct live){ { read_live }, view.sample->tid }.reader, &view));
	/* If the thread has run since, the walk may have met a stack that never existed. */
	return r < 0 || !is_still_blocked(recorder, view.sample) ? r : add_finished(recorder, process, &view);
}

int recorder_add_blocked(struct recorder *recorder, const struct buffer *samples)
{
	struct sample_view view = {};
	int r = 0;

	for (size_t at = 0; at < samples->size && r == 0; at += view.size)
		r = IN_TURN(sample_view_parse(samples->data + at, samples->size - at, &view),
			    add_blocked(recorder, view));
	return r;
}

/* Moves the tally into the profile, after which nothing refers to code objects or to unused modules. */
static int flush(struct recorder *recorder)
{
	const struct profiler_options *options = recorder->options;
	_cleanup_(namer_clear) struct namer namer = {
		.profile = recorder->profile,
		.modules = &recorder->tracker->modules,
		.codes = &recorder->codes,
		.kernel_symbols = recorder->kernel_symbols,
		.debuginfod = options->debuginfod,
		.names_only = options->frames == FRAMES_PYTHON,
	};
	int r = IN_TURN(thread_table_name(&recorder->threads, recorder->tracker, true),
			render_tally(&recorder->tally, &namer, options->threads ? &recorder->threads : NULL,
				     options->frames, &recorder->counters));

	tally_clear(&recorder->tally);
	thread_table_clear(&recorder->threads);
	if (kernel_symbols_hidden(recorder->kernel_symbols))
		notices_add(recorder->tracker->notices,
			    "kernel frames are shown as [kernel]: on this kernel their names need "
			    "CAP_SYSLOG, and kernel.kptr_restrict below 2");
	return r;
}

static int keep_codes_of(void *context, const struct sample_view *view)
{
	int r = 0;

	for (size_t i = 0; i < view->sample->python_count && r == 0; i++)
		r = code_table_keep(context, view->python[i].code);
	return r;
}

static int renew_codes(struct recorder *recorder)
{
	code_table_renew(&recorder->codes);
	recorder->tracker->programs->shared->code_generation++;
	return wait_table_each(&recorder->waits, keep_codes_of, &recorder->codes);
}

static bool has_too_much_code(const struct recorder *recorder)
{
	return code_table_bytes(&recorder->codes) > MAX_CODE_BYTES;
}

static bool has_too_many_modules(const struct recorder *recorder)
{
	return recorder->tracker->modules.idle > MAX_IDLE_MODULES;
}

bool recorder_over_budget(const struct recorder *recorder)
{
	return has_too_much_code(recorder) || has_too_many_modules(recorder) ||
	       tally_bytes(&recorder->tally) > MAX_TALLY_BYTES ||
	       recorder->threads.threads.count > MAX_THREADS;
}

int recorder_make_room(struct recorder *recorder)
{
	int r = flush(recorder);

	if (has_too_many_modules(recorder))
		module_table_sweep(&recorder->tracker->modules, true);
	return r == 0 && has_too_much_code(recorder) ? renew_codes(recorder) : r;
}

int recorder_name_threads(struct recorder *recorder)
{
	return thread_table_name(&recorder->threads, recorder->tracker, false);
}

void recorder_allow_recovery(struct recorder *recorder)
{
	recorder->recovery_allowance = RECOVERY_BYTES;
}

static bool module_is_gone(void *modules, uint64_t code)
{
	return !module_of(modules, code);
}

int recorder_collect(struct recorder *recorder, uint64_t now, struct profile **ret)
{
	_cleanup_(profile_freep) struct profile *profile = recorder->profile;
	/* A wait that may yet turn out short is left whole to the next profile, if there is one. */
	uint64_t long_wait = now == recorder->stopped ? 0 : recorder->tracker->programs->shared->long_wait;
	int r = wait_table_settle(&recorder->waits, now, long_wait) ?: flush(recorder);

	recorder->profile = NULL;
	r = IN_TURN(r, wait_table_each(&recorder->waits, keep_codes_of, &recorder->codes),
		    begin_profile(recorder));
	if (r < 0)
		return r;

	code_table_drop_old(&recorder->codes);
	module_table_sweep(&recorder->tracker->modules, false);
	rule_store_sweep(&recorder->rules, module_is_gone, &recorder->tracker->modules);
	*ret = TAKE_PTR(profile);
	return 0;
}
