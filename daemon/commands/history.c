#include "daemon/commands/history.h"

#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "daemon/commands/history_query.h"
#include "daemon/config/config.h"
#include "daemon/history/moment.h"
#include "daemon/history/store.h"
#include "daemon/output/group_table.h"
#include "daemon/output/output.h"
#include "daemon/output/summary.h"
#include "daemon/runtime/log.h"
#include "format/figures.h"
#include "profile/context_labels.h"
#include "profile/merge.h"

struct history {
	struct query query;
	bool threads;
	const struct group_keys *group_by;
	bool keeps_all_labels; /* for the output's sake */
	struct store store;

	const struct profile_type *type; /* NULL if none was asked for, and none found */
	bool type_given;
	struct type_set other_types; /* that the time has too */

	struct profile *merged;
	/* The daemon's let values come and go, and days of them would fill the profile. */
	struct value_caps caps;
	struct intern label_keys; /* with --group-by: those of the samples, before any was left out */
	size_t intervals;
	size_t of_other_modes;
	struct label service; /* lent to the merge */
};

static void history_clear(struct history *history)
{
	profile_free(history->merged);
	value_caps_clear(&history->caps);
	intern_clear(&history->label_keys);
	store_close(&history->store);
}

/* Without --state-dir, the directory is the one that a daemon without options would use. */
static int open_store(struct history *history, struct failure *failure)
{
	const char *directory = history->query.state_directory;
	_cleanup_(config_freep) struct config *config = NULL;
	const struct options none = { .command = COMMAND_DAEMON };
	int r;

	if (!directory) {
		r = config_load(&none, &config, failure);
		if (r < 0) {
			failure_advise(failure, "Mend the file, or name the directory with --state-dir.");
			return r;
		}
		directory = config->settings.state_directory;
	}

	r = store_open(&history->store, directory, false, failure);
	if (r == -EACCES)
		failure_advise(failure, "The history is private to the daemon's user. Run as root.");
	else if (r == -ENOENT)
		failure_advise(failure,
			       "Start 'pyperfd daemon' first, or name its directory with --state-dir.");
	return r;
}

static bool pick(void *context, _unused_ uint32_t id, struct profile_process *process)
{
	struct history *history = context;
	const char *service = labels_text(process->labels, "service_name");

	if (!query_selects(&history->query, process))
		return false;
	if (history->query.combine || history->query.list) {
		history->service =
			(struct label){ "service_name", .value = *service ? service : process->name };
		*process = (struct profile_process){ 0, history->service.value, { &history->service, 1 } };
	}
	return true;
}

/* A label that nothing will show would only split stacks. */
static bool is_needed(const struct history *history, const struct label *label)
{
	if (label_is_listed(label, thread_label_keys))
		return history->threads || group_keys_include(history->group_by, label->key);
	return history->keeps_all_labels || group_keys_include(history->group_by, label->key) ||
	       label_is_listed(label, (const char *const[]){ LABEL_ENDPOINT, LABEL_WAIT, LABEL_GIL,
							     LABEL_STALL, NULL });
}

static bool pick_sample(void *context, _unused_ size_t index, const struct profile_process *process,
			struct label_room *labels)
{
	struct history *history = context;
	size_t before = labels->count;

	if (!query_selects_sample(&history->query, process, label_room_view(labels)))
		return false;
	if (history->group_by->count)
		group_note_keys(&history->label_keys, process, label_room_view(labels));

	labels->count = 0;
	for (size_t i = 0; i < before; i++)
		if (is_needed(history, &labels->items[i]))
			labels->items[labels->count++] = labels->items[i];

	/* A service that is made one process loses the labels of its processes. */
	if (history->query.combine || history->query.list)
		ARRAY_FOREACH(label, &process->labels)
			if (group_keys_include(history->group_by, label->key) &&
			    labels->count < LABEL_SET_MAX && strcmp(label->key, "service_name") != 0)
				labels->items[labels->count++] = *label;
	return true;
}

static const char *describe_unreadable(int error)
{
	if (error == -EBADMSG)
		return "its file is damaged";
	if (error == -EPROTONOSUPPORT)
		return "its file is from another program, or from a later pyperfd";
	return strerror(-error);
}

/* Whether the interval has a further file, of the type that is being merged. */
static bool has_chosen_type(const struct history *history, const struct stored_profile *interval)
{
	const struct stored_profile *first = history->store.profiles.items, *stored = interval;

	while (stored > first && stored[-1].start == interval->start)
		stored--;
	for (; stored < first + history->store.profiles.count && stored->start == interval->start; stored++)
		if (stored->type && stored->type == history->type)
			return true;
	return false;
}

static int add_interval(struct history *history, const struct stored_profile *stored)
{
	const struct profile_filter filter = { pick, history, .pick_sample = pick_sample,
					       .caps = &history->caps };
	_cleanup_(profile_freep) struct profile *profile = NULL;
	int r = store_read(&history->store, stored, &profile);
	char start[MOMENT_TEXT_SIZE];

	if (r < 0 && r != -ENOMEM) {
		/* A file that has gone was deleted by the daemon's caps a moment ago. */
		if (r != -ENOENT)
			log_warning("left out the interval of %s: %s", moment_format(stored->start, start),
				    describe_unreadable(r));
		return 0;
	}
	if (r < 0)
		return r;

	if (profile_info(profile)->type != history->type) {
		type_set_add(&history->other_types, profile_info(profile)->type);
		history->of_other_modes += !has_chosen_type(history, stored);
		return 0;
	}
	history->intervals++;
	return profile_accumulate(&history->merged, profile, &filter);
}

/* The type that the daemon was given first, at the end of the time asked for. */
static const struct profile_type *find_default_type(const struct history *history)
{
	for (size_t i = history->store.profiles.count; i-- > 0;) {
		const struct stored_profile *stored = &history->store.profiles.items[i];
		_cleanup_(profile_freep) struct profile *profile = NULL;

		if (!stored->type && query_covers(&history->query, stored->start, stored->duration) &&
		    store_read(&history->store, stored, &profile) == 0)
			return profile_info(profile)->type;
	}
	return NULL;
}

/* "--mode wall or --mode off-cpu" */
static const char *list_other_modes(const struct history *history, struct buffer *out)
{
	for (size_t i = 0; i < history->other_types.count; i++)
		buffer_printf(out, "%s--mode %s", i ? " or " : "", history->other_types.items[i]->name);
	return buffer_text(out);
}

static void report_limits(const struct history *history)
{
	bool full = !history->query.list && profile_overflowed(history->merged);
	bool lost_traces = profile_lost_traces(history->merged);

	if (full)
		log_warning("the profile is full, so part of the earlier time is shown "
			    "as " MARKER_TOO_MANY_STACKS);
	if (lost_traces)
		log_warning("there are too many trace ids, so the earlier samples go without theirs");
	if (history->caps.capped_label)
		log_warning("a label has too many values, so the earlier ones are shown as " VALUE_OTHER);
	if (history->caps.capped_task && !history->query.list)
		log_warning("tasks have too many names, so the earlier ones are shown as " MARKER_TASK);

	if (full)
		log_detail("Choose less with --service or a shorter range, or add --combine.");
	else if (lost_traces || history->caps.capped_label)
		log_detail("Choose less with --label or a shorter range.");
}

/* Newest first: the latest period is the one kept, and so are the latest stacks if it fills up. */
static int merge(struct history *history, struct failure *failure)
{
	int r = 0;

	if (!history->type_given)
		history->type = find_default_type(history);
	for (size_t i = history->store.profiles.count; i-- > 0 && r >= 0;) {
		const struct stored_profile *stored = &history->store.profiles.items[i];

		if (!query_covers(&history->query, stored->start, stored->duration))
			continue;
		if (stored->type && stored->type != history->type)
			type_set_add(&history->other_types, stored->type);
		else
			r = add_interval(history, stored);
		if (history->intervals % 256 == 255)
			log_progress("merged %zu intervals", history->intervals);
	}
	log_progress("%s", "");

	if (history->of_other_modes && !history->type_given)
		log_warning("left out %zu earlier intervals of another --mode", history->of_other_modes);
	if (history->merged)
		report_limits(history);
	return r < 0 ? failure_set(failure, r, "cannot merge the history: %m") : 0;
}

static int explain_nothing(const struct history *history, struct failure *failure)
{
	const struct stored_profile *first = history->store.profiles.items, *last;
	char since[MOMENT_TEXT_SIZE], until[MOMENT_TEXT_SIZE];
	_cleanup_(buffer_clear) struct buffer modes = {};

	failure_set(failure, -ENODATA, "the history has no %ssamples from %s to %s",
		    history->merged || history->other_types.count ? "such " : "",
		    moment_format(history->query.since, since), moment_format(history->query.until, until));

	if (history->merged && history->other_types.count) {
		failure_advise(failure,
			       "'pyperfd history --list --mode %s' names the services that have %s. Other "
			       "samples of that time are under %s.",
			       history->type->name, history->type->title, list_other_modes(history, &modes));
	} else if (history->merged && history->query.labels.count) {
		failure_advise(
			failure,
			"'pyperfd history --list' names the services that ran, and with --group-by KEY "
			"a label's values.");
	} else if (history->merged) {
		failure_advise(failure, "'pyperfd history --list' names the services that ran.");
	} else if (history->other_types.count) {
		failure_advise(failure, "It has samples of that time for %s.",
			       list_other_modes(history, &modes));
	} else if (history->store.profiles.count) {
		last = first + history->store.profiles.count - 1;
		failure_advise(failure,
			       "It reaches from %s to %s. Choose a time with --at, or --since and --until.",
			       moment_format(first->start, since),
			       moment_format(last->start + last->duration, until));
	} else {
		failure_advise(failure,
			       "%s is empty. An interval is stored once a Python process has run in it.",
			       history->store.path);
	}
	return -ENODATA;
}

/* Of the services, or with --group-by of the groups. */
static int list_groups(const struct history *history, struct failure *failure)
{
	static const struct group_keys service_key = { { "service_name" }, 1 };
	const struct group_keys *keys = history->group_by->count ? history->group_by : &service_key;
	_cleanup_(buffer_clear) struct buffer table = {}, heading = {};
	_cleanup_(groups_clear) struct groups groups = {};
	bool is_bytes = profile_type_is_bytes(history->type);
	int r = groups_build(&groups, history->merged, keys);

	group_keys_append(&heading, keys);
	buffer_printf(&table, "%10s   SHARE  ", is_bytes ? "MEGABYTES" : "SECONDS");
	text_append_printable(&table, keys == &service_key ? "SERVICE" : buffer_text(&heading));
	buffer_puts(&table, "\n");
	ARRAY_FOREACH(group, &groups.list) {
		buffer_printf(&table, "%10.2f %6.1f%%  ",
			      (double)group->total / (is_bytes ? 1e6 : NS_PER_SECOND),
			      figures_percent(group->total, profile_total(history->merged)));
		text_append_printable(&table, group_title(group->name));
		buffer_puts(&table, "\n");
	}
	fputs(buffer_text(&table), stdout);
	r = IN_TURN(r, buffer_status(&table), file_flush(stdout));
	return r < 0 ? failure_set(failure, r, "cannot list the %s: %m",
				   keys == &service_key ? "services" : "groups") :
		       0;
}

static int report(const struct history *history, const struct options *options, struct failure *failure)
{
	_cleanup_(buffer_clear) struct buffer where = { 0 }, modes = {};
	char since[MOMENT_TEXT_SIZE], until[MOMENT_TEXT_SIZE];
	const struct profile_info *info;
	int r;

	if (!history->merged || profile_total(history->merged) == 0)
		return explain_nothing(history, failure);

	r = history->query.list ? list_groups(history, failure) :
				  output_write(options, history->merged, &where, failure);
	if (r < 0)
		return r;

	info = profile_info(history->merged);
	if (!history->query.list)
		summary_print(history->merged, options, NULL);
	group_explain_missing(&history->label_keys, history->group_by);
	log_info("%s %zu interval%s, from %s to %s",
		 info->type->over_time == COMBINE_PEAK ? "took each service's highest of" : "merged",
		 history->intervals, history->intervals == 1 ? "" : "s", moment_format(info->start, since),
		 moment_format(info->start + info->duration, until));
	if (!history->type_given && history->other_types.count)
		log_info("this is %s; for the rest of the history, add %s", history->type->title,
			 list_other_modes(history, &modes));
	if (where.size)
		log_info("wrote %s", buffer_text(&where));
	return 0;
}

int command_history(const struct options *command_line)
{
	_cleanup_(history_clear) struct history history = {
		.threads = command_line->profiler.threads,
		.group_by = &command_line->group_by,
		.type = command_line->profiler.types.items[0],
		.type_given = options_given(command_line, "mode"),
	};
	struct failure failure;
	int r = query_parse(command_line, &history.query, &failure);

	if (r >= 0 && !history.query.list)
		r = output_check(command_line, &failure);
	if (r < 0) {
		log_failure(&failure);
		return r == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
	}

	history.keeps_all_labels = !history.query.list && output_has_labels(command_line);
	if (open_store(&history, &failure) < 0 || merge(&history, &failure) < 0 ||
	    report(&history, command_line, &failure) < 0)
		return log_failure(&failure);
	return EXIT_SUCCESS;
}
