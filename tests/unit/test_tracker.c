/* The tracker follows a made-up host, and must leave the kernel with a true configuration of each process. */
#include <setjmp.h>
#include <stdarg.h>

#include "process/discovery.h"
#include "random.h"

#include <cmocka.h>

#include "fake_host.h"

#define ROOT 1
#define SAMPLE_OFFSET 0x100

/* A sample, and what the tracker made of it. */
struct sample {
	unsigned place;
	enum file file; /* that was there at the time */
	bool needs_rule;

	bool handled;
	char process[TASK_NAME_SIZE], path[32];
	struct unwind_rule rule;
};

struct numbered_record {
	struct record header;
	size_t number;
};

static struct tracker tracker;
static struct selection selection;
static struct notices notices;
static struct sample samples[1000];
static size_t sample_count;
static unsigned admissions;
static const char *unwanted; /* the name of processes that are not admitted */
static char notice[256];

static int on_sample(_unused_ void *context, const struct record *record, _unused_ size_t size)
{
	struct sample *sample = &samples[((const struct numbered_record *)record)->number];
	uint64_t address = place_address(sample->place) + SAMPLE_OFFSET;
	const struct mapping *mapping;
	struct process *process;
	int r = tracker_process_of(&tracker, record, &process);

	if (r < 0)
		return r;
	mapping = space_find(&process->space, address);
	if (mapping && sample->needs_rule)
		r = rule_loader_find(&tracker.rules, mapping->module, mapping_code(mapping, address),
				     &sample->rule);
	if (r < 0)
		return r;

	assert_false(sample->handled);
	sample->handled = true;
	memcpy(sample->process, process->name, sizeof(sample->process));
	snprintf(sample->path, sizeof(sample->path), "%s", mapping ? mapping->module->path : "");
	return 0;
}

static bool admit(_unused_ void *context, const struct candidate *candidate, struct admission *ret)
{
	static struct label label = { .key = "program" };

	admissions++;
	label.value = candidate->executable;
	ret->labels = (struct labels){ &label, 1 };
	if (host.processes[candidate->pid].uid)
		return true;
	return !unwanted || strcmp(candidate->name, unwanted) != 0;
}

static void on_notice(_unused_ void *context, const char *text)
{
	snprintf(notice, sizeof(notice), "%s", text);
}

static int set_up(_unused_ void **state)
{
	static const pid_t root = ROOT;
	const struct tracker_options options = { &selection, .notices = &notices,
						 .on_other_record = on_sample };

	host_reset();
	host_start(ROOT, SHELL);
	selection = (struct selection){ .pids = &root, .pid_count = 1, .admit = admit };
	notices = (struct notices){ .callback = on_notice };
	sample_count = admissions = 0;
	notice[0] = '\0';
	unwanted = NULL;
	tracker_init(&tracker, &options);
	return 0;
}

static int tear_down(_unused_ void **state)
{
	tracker_clear(&tracker);
	notices_clear(&notices);
	host_reset();
	return 0;
}

static void start(void)
{
	assert_int_equal(discovery_scan(&tracker), 0);
	tracker_publish(&tracker);
}

static void start_host_wide(void)
{
	selection.pid_count = 0;
	host.host_wide = true;
	start();
}

/* One turn of the sampling thread, in which the helper says nothing. */
static void drain(void)
{
	assert_int_equal(backlog_retry(&tracker.backlog), 0);
	ARRAY_FOREACH(item, &host.ring)
		assert_int_equal(tracker_submit(&tracker, item->record, item->size), 0);
	host_empty_ring();
	assert_int_equal(tracker_resume_syncs(&tracker), 0);
	assert_int_equal(tracker_review_due(&tracker, host.now), 0);
	tracker_publish(&tracker);
}

/* Goes on until the only questions left are about the `stalled` file. */
static void settle_but_for(enum file stalled)
{
	size_t index = 0;

	drain();
	for (size_t turns = 0; index < host.questions.count; turns++) {
		assert_true(turns < 10000);
		if (host.questions.items[index].file == stalled) {
			index++;
		} else {
			host_answer(index);
			drain();
		}
	}
}

static void settle(void)
{
	settle_but_for(NO_FILE);
	assert_true(backlog_is_empty(&tracker.backlog));
}

static void let_pass(uint64_t nanoseconds)
{
	drain();
	host.now += nanoseconds;
	assert_int_equal(tracker_tidy(&tracker, host.now), 0);
}

static struct sample *take_sample(pid_t pid, unsigned place)
{
	const struct fake_process *process = &host.processes[pid];
	struct numbered_record *record =
		host_report(RECORD_SAMPLE, pid, process->entry.image, sizeof(*record));

	assert_true(sample_count < ARRAY_SIZE(samples));
	record->number = sample_count++;
	samples[record->number] = (struct sample){ .place = place, .file = process->places[place] };
	return &samples[record->number];
}

static void expect_sample(const struct sample *sample)
{
	assert_true(sample->handled);
	assert_string_equal(sample->path, paths[sample->file]);
}

static const struct process_config *config_of(pid_t pid)
{
	return map_get(&host.configs, host.processes[pid].entry.image);
}

static const struct process *process_of(pid_t pid)
{
	const struct process *process = map_get(&tracker.by_pid, pid);

	assert_non_null(process);
	return process;
}

/* As the kernel would find it, or 0. */
static uint64_t code_at(pid_t pid, uint64_t address)
{
	const struct process_config *config = config_of(pid);

	assert_non_null(config);
	for (size_t i = 0; i < config->mapping_count; i++)
		if (address - config->mappings[i].start < config->mappings[i].size)
			return config->mappings[i].code + address - config->mappings[i].start;
	return 0;
}

static void expect_code(pid_t pid, uint64_t address, enum file file, uint32_t offset)
{
	uint64_t code = code_at(pid, address);
	const struct module *module = module_of(&tracker.modules, code);

	assert_string_equal(module ? module->path : "", paths[file]);
	assert_int_equal((uint32_t)code, file ? offset : 0);
}

/* The kernel's configuration says what the process really has. */
static void expect_configured(pid_t pid)
{
	uint64_t code_type = 0;

	for (unsigned place = 0; place < PLACES; place++) {
		enum file file = host.processes[pid].places[place];

		expect_code(pid, place_address(place) + SAMPLE_OFFSET, file, SAMPLE_OFFSET);
		if (facts_of(file).has_interpreter && !code_type)
			code_type = place_address(place) + PYTHON_CODE_TYPE;
	}
	assert_int_equal(config_of(pid)->target.has_python, code_type != 0);
	assert_int_equal(config_of(pid)->target.globals.code_type, code_type);
	assert_string_equal(process_of(pid)->name, name_of(pid));
}

/* Those are configured, and nothing is left of any other. */
#define EXPECT_SELECTED(...) expect_selected((const pid_t[]){ __VA_ARGS__, 0 })

static void expect_selected(const pid_t *pids)
{
	size_t count = 0;

	for (; pids[count]; count++)
		expect_configured(pids[count]);
	assert_int_equal(host.configs.count, count);
	assert_int_equal(tracker.by_pid.count, count);
	assert_int_equal(tracker.by_image.count, count);
}

/* --- Given processes --- */

static void scan_finds_the_process_and_its_descendants(_unused_ void **state)
{
	host_start(ROOT, PYTHON);
	host_fork(ROOT, 3);
	host_fork(3, 2);
	host_start(4, PYTHON);
	start();
	EXPECT_SELECTED(ROOT, 2, 3);
	assert_int_equal(host.processes[2].entry.flags, PROCESS_FOLLOWED);
	assert_true(tracker.found_python);
}

static void other_processes_cost_no_question(_unused_ void **state)
{
	start();
	host_start(2, SHELL);
	host_exec(2, PYTHON);
	host_map(2, 2, LIBM);
	drain();
	assert_int_equal(host.questions.count, 0);
	EXPECT_SELECTED(ROOT);
}

static void command_is_selected_from_its_exec(_unused_ void **state)
{
	selection.from_exec = true;
	start();
	assert_true(host.processes[ROOT].entry.flags & PROCESS_DORMANT);
	assert_int_equal(admissions, 0);

	host_exec(ROOT, PYTHON);
	settle();
	EXPECT_SELECTED(ROOT);
	assert_int_equal(tracker.seen, 1);
}

/* A tick can interrupt the program that reports the exec. */
static void command_is_selected_by_a_sample_that_overtakes_its_exec(_unused_ void **state)
{
	const struct sample *sample;
	typeof(host.ring.items) last;

	selection.from_exec = true;
	start();
	host_exec(ROOT, PYTHON);
	sample = take_sample(ROOT, 0);
	last = &host.ring.items[host.ring.count - 1];
	assert_int_equal(last[-1].record->type, RECORD_EXEC);
	last[0] = TAKE(last[-1], last[0]);

	settle();
	expect_sample(sample);
	EXPECT_SELECTED(ROOT);
	assert_int_equal(tracker.seen, 1);
}

static void child_inherits_without_a_question(_unused_ void **state)
{
	host_start(ROOT, PYTHON);
	start();
	host_fork(ROOT, 2);
	drain();
	EXPECT_SELECTED(ROOT, 2);
	assert_int_equal(admissions, 1);
	assert_string_equal(labels_text(process_of(2)->labels.view, "program"), paths[PYTHON]);
	assert_int_equal(config_of(2)->target.space_digest, config_of(ROOT)->target.space_digest);

	host_map(2, 2, LIBM);
	settle();
	EXPECT_SELECTED(ROOT, 2);
	assert_int_not_equal(config_of(2)->target.space_digest, config_of(ROOT)->target.space_digest);
}

static void exec_replaces_everything(_unused_ void **state)
{
	const struct sample *before, *after;

	host_start(ROOT, PYTHON);
	start();
	host_map(ROOT, 2, LIBM);
	before = take_sample(ROOT, 0);
	host_exec(ROOT, SHELL);
	after = take_sample(ROOT, 0);
	settle();

	EXPECT_SELECTED(ROOT);
	expect_sample(before);
	expect_sample(after);
	assert_string_equal(labels_text(process_of(ROOT)->labels.view, "program"), paths[SHELL]);
}

static void exit_leaves_nothing(_unused_ void **state)
{
	start();
	host_fork(ROOT, 2);
	host_exec(2, PYTHON);
	host_exit(ROOT);
	settle();
	EXPECT_SELECTED(2);

	host_exit(2);
	settle();
	EXPECT_SELECTED(0);
	let_pass(60 * NS_PER_SECOND);
	module_table_sweep(&tracker.modules, true);
	assert_int_equal(tracker.modules.by_number.count, 0);
}

static void reused_pid_is_another_process(_unused_ void **state)
{
	const struct sample *first, *second;

	start();
	host_fork(ROOT, 2);
	host_exec(2, PYTHON);
	first = take_sample(2, 0);
	host_exit(2);
	host_fork(ROOT, 2);
	second = take_sample(2, 0);
	settle();

	EXPECT_SELECTED(ROOT, 2);
	expect_sample(first);
	expect_sample(second);
}

static void reused_pid_replaces_a_process_whose_exit_was_lost(_unused_ void **state)
{
	start();
	host_fork(ROOT, 2);
	host_exec(2, PYTHON);
	settle();
	host_exit(2);
	host_empty_ring();

	host_fork(ROOT, 2);
	settle();
	EXPECT_SELECTED(ROOT, 2);
}

static void mapping_replaces_another(_unused_ void **state)
{
	const struct sample *before, *after;

	start();
	before = take_sample(ROOT, 1);
	host_map(ROOT, 1, LIBM);
	after = take_sample(ROOT, 1);
	settle();

	EXPECT_SELECTED(ROOT);
	expect_sample(before);
	expect_sample(after);
	/* Until the new configuration was written, the kernel took those addresses for the old file's. */
	assert_in_range(process_of(ROOT)->stale_until, NS_PER_SECOND, host.now);
}

static void mapping_inside_another_splits_it(_unused_ void **state)
{
	uint64_t base = place_address(1);

	start();
	host_report_mapping(RECORD_MAPPING, (struct mapped_file){ .pid = ROOT,
								  .start = base + 0x4000,
								  .end = base + 0x5000,
								  .offset = 0x2000,
								  .inode = LIBM,
								  .path = paths[LIBM] });
	settle();
	expect_code(ROOT, base + 0x3fff, LIBC, 0x3fff);
	expect_code(ROOT, base + 0x4000, LIBM, 0x2000);
	expect_code(ROOT, base + 0x5000, LIBC, 0x5000);
}

static void file_is_one_module_until_it_is_rewritten(_unused_ void **state)
{
	start();
	host_fork(ROOT, 2);
	host_map(ROOT, 2, LIBM);
	settle();
	host_map(2, 3, LIBM);
	settle();
	assert_int_equal(code_at(2, place_address(3)), code_at(ROOT, place_address(2)));

	host.rewrites[LIBM]++;
	host_map(2, 4, LIBM);
	settle();
	assert_int_not_equal(code_at(2, place_address(4)), code_at(ROOT, place_address(2)));
}

static void unmapped_code_is_noticed_in_time(_unused_ void **state)
{
	start();
	host_map(ROOT, 2, LIBM);
	settle();
	host.processes[ROOT].places[2] = NO_FILE;
	let_pass(10 * NS_PER_SECOND);
	settle();
	EXPECT_SELECTED(ROOT);
}

static void rescan_makes_up_for_lost_records(_unused_ void **state)
{
	host_fork(ROOT, 2);
	host_fork(ROOT, 3);
	start();
	host_map(ROOT, 2, LIBM);
	host_exec(2, PYTHON);
	host_exit(3);
	host_fork(ROOT, 4);
	host_empty_ring();

	assert_int_equal(discovery_rescan(&tracker), 1);
	let_pass(NS_PER_SECOND);
	settle();
	EXPECT_SELECTED(ROOT, 2, 4);
}

static void sample_stands_in_for_a_lost_fork(_unused_ void **state)
{
	const struct sample *of_living, *of_gone;

	start();
	host_fork(ROOT, 2);
	host_fork(ROOT, 3);
	host_empty_ring();
	of_living = take_sample(2, 0);
	of_gone = take_sample(3, 0);
	host_exit(3);
	settle();

	EXPECT_SELECTED(ROOT, 2);
	expect_sample(of_living);
	assert_string_equal(of_gone->process, "unknown");
}

static void process_that_is_not_admitted_is_ignored_with_its_children(_unused_ void **state)
{
	unwanted = "sh";
	start();
	host_fork(ROOT, 2);
	host_fork(ROOT, 3);
	host_exec(3, PYTHON);
	settle();
	assert_true(config_of(ROOT)->ignored && config_of(2)->ignored && !config_of(3)->ignored);
	assert_int_equal(tracker.seen, 1);

	unwanted = "python";
	assert_int_equal(tracker_readmit(&tracker), 0);
	drain();
	assert_true(!config_of(ROOT)->ignored && !config_of(2)->ignored && config_of(3)->ignored);
}

static void process_without_room_is_counted_once_and_tried_again(_unused_ void **state)
{
	start();
	host.configs_full = true;
	host_fork(ROOT, 2);
	let_pass(NS_PER_SECOND);
	settle();
	assert_null(config_of(2));
	assert_int_equal(tracker.refused, 1);

	host.configs_full = false;
	let_pass(NS_PER_SECOND);
	settle();
	EXPECT_SELECTED(ROOT, 2);
}

static void child_gets_its_own_verdict_once_it_has_changed_its_user(_unused_ void **state)
{
	unwanted = "sh";
	start();
	host_fork(ROOT, 2);
	host_fork(ROOT, 3);
	settle();
	admissions = 0;

	host.processes[2].uid = 33;
	host.now += 30 * NS_PER_MS;
	settle();
	assert_false(config_of(2)->ignored);
	assert_true(config_of(3)->ignored);
	assert_int_equal(admissions, 1);

	/* An old process is looked at only rarely, but still is. */
	host.now += 3600 * NS_PER_SECOND;
	settle();
	host.processes[3].uid = 33;
	host.now += 61 * NS_PER_SECOND;
	settle();
	assert_false(config_of(3)->ignored);
	assert_int_equal(tracker.seen, 2);
}

/* --- A helper that is slow --- */

static void file_that_stalls_holds_up_only_its_process(_unused_ void **state)
{
	const struct sample *held, *other;

	host_fork(ROOT, 2);
	start();
	host_map(ROOT, 2, LIBZ);
	held = take_sample(ROOT, 2);
	host_map(2, 2, LIBM);
	other = take_sample(2, 2);
	settle_but_for(LIBZ);
	assert_false(held->handled);
	expect_sample(other);
	expect_configured(2);

	let_pass(60 * NS_PER_SECOND);
	settle();
	expect_sample(held);
	EXPECT_SELECTED(ROOT, 2);
}

static void record_goes_on_waiting_while_others_get_many_answers(_unused_ void **state)
{
	const struct sample *held;

	host_fork(ROOT, 2);
	start();
	host_map(ROOT, 2, LIBZ);
	held = take_sample(ROOT, 2);
	for (size_t i = 0; i < 3 * MAX_NATIVE_FRAMES; i++) {
		host_map(2, 2, LIBM);
		settle_but_for(LIBZ);
	}
	assert_false(held->handled);
}

static void child_of_a_parent_that_waits_gets_what_it_had_at_the_fork(_unused_ void **state)
{
	const struct sample *sample;

	start();
	host_map(ROOT, 2, LIBZ);
	host_fork(ROOT, 2);
	host_map(ROOT, 2, LIBM);
	sample = take_sample(2, 2);
	host_exit(ROOT);
	settle_but_for(LIBZ);
	assert_false(sample->handled);

	settle();
	expect_sample(sample);
	EXPECT_SELECTED(2);
}

static void exec_outlasts_a_long_wait(_unused_ void **state)
{
	const struct sample *sample;

	start();
	host_exec(ROOT, PYTHON);
	sample = take_sample(ROOT, 0);
	host_exit(ROOT);
	let_pass(60 * NS_PER_SECOND);
	settle();
	expect_sample(sample);
	EXPECT_SELECTED(0);
}

static void file_that_times_out_has_no_rules_until_it_answers_again(_unused_ void **state)
{
	const struct sample *sample;

	start();
	host.statuses[LIBZ] = -ETIMEDOUT;
	host_map(ROOT, 2, LIBZ);
	sample = take_sample(ROOT, 2);
	settle();
	expect_sample(sample);
	EXPECT_SELECTED(ROOT);
	assert_true(code_at(ROOT, place_address(2)) & CODE_GENERATED);
	assert_false(code_at(ROOT, place_address(1)) & CODE_GENERATED);
	assert_non_null(strstr(notice, paths[LIBZ]));

	host.statuses[LIBZ] = 0;
	let_pass(10 * NS_PER_SECOND);
	settle();
	EXPECT_SELECTED(ROOT);
	assert_false(code_at(ROOT, place_address(2)) & CODE_GENERATED);
}

static void beyond_the_budget_records_go_on_without_the_file(_unused_ void **state)
{
	const size_t size = 64 * 1024;

	start();
	host_map(ROOT, 2, LIBZ);
	for (size_t i = 0; i <= MAX_BACKLOG_BYTES / size; i++) {
		struct fake_record *last;

		take_sample(ROOT, 2);
		last = &host.ring.items[host.ring.count - 1];
		last->record = realloc(last->record, last->size = size);
		assert_non_null(last->record);
		drain();
	}
	for (size_t i = 0; i < sample_count; i++)
		expect_sample(&samples[i]);
	assert_true(code_at(ROOT, place_address(2)) & CODE_GENERATED);

	settle();
	let_pass(10 * NS_PER_SECOND);
	settle();
	assert_false(code_at(ROOT, place_address(2)) & CODE_GENERATED);
}

static const struct sample *take_sample_for_rule(pid_t pid, unsigned place)
{
	struct sample *sample = take_sample(pid, place);

	sample->needs_rule = true;
	return sample;
}

static void samples_wait_for_one_page_of_rules_together(_unused_ void **state)
{
	const struct sample *first, *second;

	host_fork(ROOT, 2);
	start();
	first = take_sample_for_rule(ROOT, 1);
	second = take_sample_for_rule(2, 1);
	drain();
	assert_int_equal(host.questions.count, 1);
	assert_false(first->handled || second->handled);

	settle();
	assert_int_equal(first->rule.base, UNWIND_SP);
	assert_int_equal(second->rule.base, UNWIND_SP);
}

static void rules_that_time_out_end_stacks_for_a_while(_unused_ void **state)
{
	const struct sample *sample;

	start();
	host.statuses[LIBC] = -ETIMEDOUT;
	take_sample_for_rule(ROOT, 1);
	settle();
	sample = take_sample_for_rule(ROOT, 1);
	drain();
	expect_sample(sample);
	assert_int_equal(sample->rule.base, UNWIND_STOP);

	host.statuses[LIBC] = 0;
	let_pass(10 * NS_PER_SECOND);
	sample = take_sample_for_rule(ROOT, 1);
	settle();
	assert_int_equal(sample->rule.base, UNWIND_SP);
}

/* --- The whole host --- */

static void host_wide_scan_finds_only_pythons(_unused_ void **state)
{
	host_start(2, PYTHON);
	host_start(3, SHELL);
	host.processes[3].places[2] = LIBPYTHON;
	start_host_wide();
	EXPECT_SELECTED(2, 3);
	assert_int_equal(host.processes[ROOT].entry.image, 0);
}

static void host_wide_selection_follows_exec(_unused_ void **state)
{
	start_host_wide();
	host_fork(ROOT, 2);
	host_exec(2, SHELL);
	host_map(2, 2, LIBM);
	settle();
	EXPECT_SELECTED(0);
	assert_int_equal(tracker.modules.by_number.count, 0);

	host_exec(2, PYTHON);
	host_fork(2, 3);
	settle();
	EXPECT_SELECTED(2, 3);

	host_exec(2, SHELL);
	settle();
	EXPECT_SELECTED(3);
}

static void program_is_selected_when_it_maps_libpython(_unused_ void **state)
{
	start_host_wide();
	host_exec(ROOT, SHELL);
	host_map(ROOT, 2, LIBPYTHON);
	host_map(ROOT, 3, LIBM);
	host_fork(ROOT, 2);
	settle();
	EXPECT_SELECTED(ROOT, 2);
}

/* The name of the process that gets the time which the kernel counted before it was selected, or "". */
static const char *owner_of_unsent(uint64_t image)
{
	const struct unsent_record record = {
		.header = { RECORD_UNSENT, image_pid(image), image, host.now },
		.key = { .image = image, .undecided = true },
	};
	struct process *process;

	assert_int_equal(tracker_process_of_unsent(&tracker, &record, &process), 0);
	return process ? process->name : "";
}

/* Returns its image. */
static uint64_t run_unseen(pid_t pid, enum file program, enum file library)
{
	uint64_t image;

	host_fork(ROOT, pid);
	host_exec(pid, program);
	host_map(pid, 2, library);
	image = host.processes[pid].entry.image;
	host_exit(pid);
	return image;
}

static void time_of_a_program_that_came_and_went_counts_only_if_it_was_a_python(_unused_ void **state)
{
	uint64_t python, embedding, other, tool;

	start_host_wide();
	python = run_unseen(2, PYTHON, LIBM);
	embedding = run_unseen(3, SHELL, LIBPYTHON);
	other = run_unseen(4, SHELL, LIBM);

	/* Nor does what a Python goes on to run. */
	host_fork(ROOT, 5);
	host_exec(5, SHELL);
	host_map(5, 2, LIBPYTHON);
	host_exec(5, SHELL);
	tool = host.processes[5].entry.image;
	host_exit(5);
	settle();

	assert_string_equal(owner_of_unsent(python), "python");
	assert_string_equal(owner_of_unsent(embedding), "sh");
	assert_string_equal(owner_of_unsent(other), "");
	assert_string_equal(owner_of_unsent(tool), "");

	for (int i = 0; i < 2; i++)
		let_pass(NS_PER_SECOND);
	assert_string_equal(owner_of_unsent(python), "");
	assert_string_equal(owner_of_unsent(embedding), "");
}

static void file_without_python_is_asked_about_once_unless_its_code_changes_size(_unused_ void **state)
{
	struct mapped_file longer;

	start_host_wide();
	run_unseen(2, SHELL, LIBM);
	settle();
	let_pass(3600 * NS_PER_SECOND);

	host_fork(ROOT, 2);
	host_exec(2, SHELL);
	host_map(2, 2, LIBM);
	drain();
	assert_int_equal(host.questions.count, 0);

	longer = mapping_at(2, 2);
	longer.end += 4096;
	host_report_mapping(RECORD_MAPPING, longer);
	drain();
	assert_int_equal(host.questions.count, 1);
	settle();
}

static void announce(pid_t pid, uint32_t sight)
{
	struct process_record *record =
		host_report(RECORD_ANNOUNCEMENT, pid, host.processes[pid].entry.image, sizeof(*record));

	record->sight = sight;
}

static void only_sights_that_are_sure_to_have_no_python_are_kept(_unused_ void **state)
{
	static const enum file libraries[] = { LIBM, LIBPYTHON, LIBZ };

	start_host_wide();
	host.statuses[LIBZ] = -ENOENT;
	for (pid_t i = 0; i < 3; i++) {
		host_fork(ROOT, 2 + i);
		host_exec(2 + i, SHELL);
		announce(2 + i, 1 << i);
		host_map(2 + i, 2, libraries[i]);
	}
	settle();
	assert_int_equal(host.forgotten_sights, 2 | 4);

	announce(2, 8);
	announce(3, 16);
	drain();
	assert_int_equal(host.forgotten_sights, 2 | 4 | 16);
}

static void python_that_is_recognised_late_clears_every_sight(_unused_ void **state)
{
	static const enum file libraries[] = { LIBM, LIBPYTHON };

	start_host_wide();
	for (pid_t i = 0; i < 2; i++) {
		host_fork(ROOT, 2 + i);
		host_exec(2 + i, SHELL);
		host_map(2 + i, 2, libraries[i]);
		host.now += NS_PER_SECOND;
		settle();
		assert_int_equal(host.forgotten_sights, libraries[i] == LIBPYTHON ? UINT32_MAX : 0);
	}
}

static void only_announced_code_refills_the_budget_for_announcements(_unused_ void **state)
{
	start();
	host_map(ROOT, 2, LIBM);
	announce(ROOT, 0);
	announce(ROOT, 0);
	settle();
	assert_int_equal(host.refilled, 0);

	host_map(ROOT, 3, LIBZ);
	settle();
	assert_int_equal(host.refilled, ROOT);
}

static unsigned count_looks(void)
{
	unsigned looks = 0;

	drain();
	for (uint64_t due; (due = announcements_next_look(&tracker.announcements, host.now)) != UINT64_MAX;
	     host.now = due)
		looks++;
	return looks;
}

static void announced_record_is_looked_for_until_it_comes_or_patience_ends(_unused_ void **state)
{
	host_fork(ROOT, 2);
	start();
	announce(ROOT, 0);
	host_map(ROOT, 2, LIBM);
	assert_int_equal(count_looks(), 0);

	announce(ROOT, 0);
	announce(2, 0);
	host_map(2, 2, LIBM);
	assert_in_range(count_looks(), 4, 8);
	settle();
}

/* --- Anything in any order --- */

static bool is_selected(pid_t pid)
{
	return host.processes[pid].alive && (!host.host_wide || host.processes[pid].places[0] == PYTHON);
}

static void act_at_random(uint64_t *seed)
{
	pid_t pid = 1 + random_below(seed, PIDS - 1), other = 1 + random_below(seed, PIDS - 1);
	uint32_t choice = random_below(seed, 16), place = 1 + random_below(seed, PLACES - 1);

	if (choice == 0)
		drain();
	else if (choice < 4 && host.questions.count)
		host_answer(random_below(seed, host.questions.count));
	else if (!host.processes[pid].alive && host.processes[other].alive)
		host_fork(other, pid);
	else if (!host.processes[pid].alive)
		return;
	else if (choice < 6 && pid != ROOT)
		host_exit(pid);
	else if (choice < 8)
		host_exec(pid, choice % 2 ? PYTHON : SHELL);
	else if (choice < 12)
		host_map(pid, place, LIBC + random_below(seed, 3));
	else if (is_selected(pid))
		take_sample(pid, place)->needs_rule = choice % 2;
}

static void follow_random_host(void (*begin)(void))
{
	for (uint64_t round = 0; round < 200; round++) {
		pid_t selected[PIDS] = {};
		uint64_t seed = round;
		size_t count = 0;

		tear_down(NULL);
		set_up(NULL);
		begin();
		for (size_t step = 0; step < 400; step++)
			act_at_random(&seed);
		settle();

		for (size_t i = 0; i < sample_count; i++)
			expect_sample(&samples[i]);
		for (pid_t pid = 1; pid < PIDS; pid++)
			if (is_selected(pid))
				selected[count++] = pid;
		expect_selected(selected);
	}
}

static void each_sample_meets_the_mappings_of_its_time(_unused_ void **state)
{
	follow_random_host(start);
}

static void each_sample_meets_the_mappings_of_its_time_host_wide(_unused_ void **state)
{
	follow_random_host(start_host_wide);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(scan_finds_the_process_and_its_descendants),
		TEST(other_processes_cost_no_question),
		TEST(command_is_selected_from_its_exec),
		TEST(command_is_selected_by_a_sample_that_overtakes_its_exec),
		TEST(child_inherits_without_a_question),
		TEST(exec_replaces_everything),
		TEST(exit_leaves_nothing),
		TEST(reused_pid_is_another_process),
		TEST(reused_pid_replaces_a_process_whose_exit_was_lost),
		TEST(mapping_replaces_another),
		TEST(mapping_inside_another_splits_it),
		TEST(file_is_one_module_until_it_is_rewritten),
		TEST(unmapped_code_is_noticed_in_time),
		TEST(rescan_makes_up_for_lost_records),
		TEST(sample_stands_in_for_a_lost_fork),
		TEST(process_that_is_not_admitted_is_ignored_with_its_children),
		TEST(process_without_room_is_counted_once_and_tried_again),
		TEST(child_gets_its_own_verdict_once_it_has_changed_its_user),
		TEST(file_that_stalls_holds_up_only_its_process),
		TEST(record_goes_on_waiting_while_others_get_many_answers),
		TEST(child_of_a_parent_that_waits_gets_what_it_had_at_the_fork),
		TEST(exec_outlasts_a_long_wait),
		TEST(file_that_times_out_has_no_rules_until_it_answers_again),
		TEST(beyond_the_budget_records_go_on_without_the_file),
		TEST(samples_wait_for_one_page_of_rules_together),
		TEST(rules_that_time_out_end_stacks_for_a_while),
		TEST(host_wide_scan_finds_only_pythons),
		TEST(host_wide_selection_follows_exec),
		TEST(program_is_selected_when_it_maps_libpython),
		TEST(time_of_a_program_that_came_and_went_counts_only_if_it_was_a_python),
		TEST(file_without_python_is_asked_about_once_unless_its_code_changes_size),
		TEST(only_sights_that_are_sure_to_have_no_python_are_kept),
		TEST(python_that_is_recognised_late_clears_every_sight),
		TEST(only_announced_code_refills_the_budget_for_announcements),
		TEST(announced_record_is_looked_for_until_it_comes_or_patience_ends),
		TEST(each_sample_meets_the_mappings_of_its_time),
		TEST(each_sample_meets_the_mappings_of_its_time_host_wide),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
