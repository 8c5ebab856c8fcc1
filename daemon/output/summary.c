#include "daemon/output/summary.h"

#include <inttypes.h>
#include <string.h>

#include "base/intern.h"
#include "base/text.h"
#include "daemon/output/group_table.h"
#include "daemon/output/losses.h"
#include "daemon/output/memory_list.h"
#include "daemon/output/stall_list.h"
#include "daemon/runtime/log.h"
#include "daemon/runtime/terminal.h"
#include "format/figures.h"
#include "profile/context_labels.h"

#define HOTTEST_COUNT 10
#define NAME_COLUMN 18
#define MIN_COLUMNS 60
#define MAX_COLUMNS 200

#define COUNTER(name) offsetof(struct profiler_counters, name)

static const struct {
	size_t counter;
	const char *text;
} flaws[] = {
	{ COUNTER(stacks_dropped), "shown as [too many stacks]; --frames python makes fewer" },
	{ COUNTER(labels_capped), "with a label shown as [other], because it has too many values" },
	{ COUNTER(task_names_capped), "with a task shown as [task], because tasks have too many names" },
	{ COUNTER(trace_ids_dropped), "without their trace and span ids, because the profile has too many" },
	{ COUNTER(python_walk_failed), "with part of the Python stack missing, at [python walk failed]" },
	{ COUNTER(python_unreadable), "with an [unreadable] Python frame" },
	{ COUNTER(python_lines_missing), "with a Python frame whose line could not be read" },
	{ COUNTER(python_truncated), "with too many Python frames, cut at [truncated]" },
	{ COUNTER(native_unwind_failed), "with part of the native stack missing, at [unwind failed]" },
	{ COUNTER(native_truncated), "with too many native frames, cut at [truncated]" },
	{ COUNTER(samples_over_budget), "taken before the unwind rules for their native code were loaded" },
	{ COUNTER(merges_inexact), "with Python and native frames in order, but not exactly interleaved" },
};

/* A process that called exec is in the profile more than once. */
static size_t count_processes(const struct profile *profile, const struct ranking *ranking)
{
	_cleanup_(intern_clear) struct intern pids = {};
	uint32_t index;

	for (uint32_t id = 0; id < ranking->processes.count; id++) {
		pid_t pid = profile_process(profile, id)->pid;

		if (pid && ranking->processes.items[id].total)
			intern_add(&pids, &pid, sizeof(pid), &index);
	}
	return intern_count(&pids);
}

static void print_headline(const struct profile *profile, const struct ranking *ranking, const char *moment)
{
	const struct profile_info *info = profile_info(profile);
	_cleanup_(buffer_clear) struct buffer line = {};
	size_t processes = count_processes(profile, ranking);
	bool is_level = info->type->over_time != COMBINE_SUM;

	figures_append_value(&line, info->type, profile_total(profile));
	if (is_level)
		buffer_printf(&line, " of %s %s (", info->type->title, moment);
	else
		buffer_printf(&line, " of %s in ", info->type->title);
	figures_append_time(&line, info->duration);
	if (is_level)
		buffer_puts(&line, " recorded)");
	if (info->type->counted)
		buffer_printf(&line, ", %" PRIu64 " samples", profile_total(profile) / info->period);
	if (processes > 1)
		buffer_printf(&line, ", %zu processes", processes);
	log_info("%s", buffer_text(&line));

	if (profile_type_has_waits(info->type)) {
		buffer_truncate(&line, 0);
		figures_append_waits(&line, ranking, profile_total(profile));
		log_detail("%s", buffer_text(&line));
	}
}

static void print_hottest(const struct ranking *ranking, uint64_t total)
{
	size_t room = MIN(terminal_columns(STDERR_FILENO, MIN_COLUMNS), MAX_COLUMNS) - NAME_COLUMN;

	log_detail("   own   total  function");
	for (size_t i = 0; i < MIN(ranking->functions.count, HOTTEST_COUNT); i++) {
		const struct ranked *function = &ranking->functions.items[i];
		_cleanup_(buffer_clear) struct buffer name = {};
		int size;

		if (!function->own)
			break;

		ranked_append_name(&name, function);
		size = (int)text_prefix_size(buffer_text(&name),
					     name.size > room ? room - strlen("...") : room);
		log_detail("%5.1f%%  %5.1f%%  %.*s%s", figures_percent(function->own, total),
			   figures_percent(function->total, total), size, buffer_text(&name),
			   (size_t)size < name.size ? "..." : "");
	}
}

static void print_groups(const struct profile *profile, const struct group_keys *group_by)
{
	bool is_by_endpoint = group_by->count == 1 && group_keys_include(group_by, LABEL_ENDPOINT);

	group_table_print(profile, &endpoint_key);
	if (group_by->count && !is_by_endpoint)
		group_table_print(profile, group_by);
}

static void print_flaws(const struct profiler_counters *counters)
{
	losses_print(&(struct profiler_counters){}, counters);
	for (size_t i = 0; i < ARRAY_SIZE(flaws); i++) {
		uint64_t count = *(const uint64_t *)((const char *)counters + flaws[i].counter);

		if (count)
			log_warning("%" PRIu64 " sample%s (%.1f%%) %s", count, count == 1 ? "" : "s",
				    figures_percent(count, counters->samples_taken), flaws[i].text);
	}
	if (counters->processes_refused)
		log_warning("%" PRIu64 " processes left out, because there were too many",
			    counters->processes_refused);
}

static void explain_emptiness(const struct profile *profile, const struct profiler_counters *counters)
{
	if (profile_type_uses(profile_info(profile)->type, SOURCE_STALL) && counters &&
	    counters->processes_seen && !counters->samples_filtered) {
		stall_list_explain_absence();
		return;
	}

	log_warning("the profile is empty");
	if (!counters)
		return;

	if (!counters->processes_seen)
		log_detail("No Python process was found. 'pyperfd doctor --pid N' says what a process looks "
			   "like.");
	else if (profile_type_uses(profile_info(profile)->type, SOURCE_TASKS))
		log_detail("The target had no asyncio task or greenlet, or its CPython is older than 3.8. "
			   "--mode wall "
			   "shows where its threads spend their time.");
	else if (profile_type_uses(profile_info(profile)->type, SOURCE_FAULT))
		log_detail("The target ended before any of its memory was seen.");
	else if (counters->samples_filtered)
		log_detail("No sample had the GIL. Without --gil there were %" PRIu64 ".",
			   counters->samples_filtered);
	else if (!profile_type_uses(profile_info(profile)->type, SOURCE_WAIT))
		log_detail("The target used next to no CPU. --mode wall shows where it waits.");
}

void summary_print(const struct profile *profile, const struct options *options,
		   const struct profiler_counters *counters)
{
	_cleanup_(ranking_clear) struct ranking ranking = {};

	if (!profile_total(profile)) {
		explain_emptiness(profile, counters);
	} else if (ranking_build(&ranking, profile, &(struct ranking_options){}) == 0) {
		print_headline(profile, &ranking, options->profiler.at_end ? "at the end" : "at the peak");
		stall_list_print(profile);
		if (profile_type_uses(profile_info(profile)->type, SOURCE_FAULT))
			memory_list_print(profile);
		else
			print_hottest(&ranking, profile_total(profile));
		print_groups(profile, &options->group_by);
	}
	if (counters)
		print_flaws(counters);
}
