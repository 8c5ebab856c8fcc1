#include "daemon/history/history_walk.h"

#include <string.h>

#include "daemon/history/moment.h"

#define MAX_ATTEMPTS 20
#define MAX_FILES_NAMED 10

/* A part of a summary's list of members: some files, each followed by its own members. */
struct members {
	const struct stored_file *first, *end;
};

void stretch_add(struct stretch *stretch, uint64_t start, uint64_t end)
{
	stretch->start = stretch->end ? MIN(stretch->start, start) : start;
	stretch->end = MAX(stretch->end, end);
}

bool history_walk_covers(const struct history_walk *walk, const struct stored_file *file)
{
	return file->start < walk->until &&
	       (file->start >= walk->since || stored_file_end(file) > walk->since);
}

static uint64_t overhang(const struct history_walk *walk)
{
	return walk->cuts_intervals ? INTERVAL_OVERHANG : 0;
}

static bool touches(const struct history_walk *walk, const struct stored_file *file)
{
	return history_walk_covers(walk, file) ||
	       (file->start - MIN(file->start, overhang(walk)) < walk->until &&
		stored_file_end(file) + overhang(walk) > walk->since);
}

static bool lies_within(const struct history_walk *walk, const struct stored_file *file)
{
	return file->start >= walk->since + overhang(walk) &&
	       stored_file_end(file) + overhang(walk) <= walk->until;
}

/* Without a type, the walk looks for the daemon's first. */
static bool may_have_type(const struct history_walk *walk, const struct stored_file *file)
{
	return !stored_file_type(file) || stored_file_type(file) == walk->type;
}

static const char *describe_unreadable(int error)
{
	if (error == -EBADMSG)
		return "its file is damaged";
	if (error == -EPROTONOSUPPORT)
		return "its file is from another program, or from a later pyperfd";
	if (error == -EEXIST)
		return "another summary has the same intervals";
	return strerror(-error);
}

/* Whether a summary that is there now may have taken the file's place. If not, a cap has deleted it. */
static bool may_be_summarised(const struct store *store, const struct stored_file *file)
{
	_cleanup_(store_close) struct store now = {};

	if (store_open(&now, store->state_directory, false, &(struct failure){}) < 0)
		return false;
	for (enum tier tier = file->tier + 1; tier < TIER_COUNT; tier++)
		ARRAY_FOREACH(summary, &now.shelves[tier].files)
			if (summary->start <= file->start &&
			    stored_file_end(summary) >= stored_file_end(file))
				return true;
	return false;
}

static int leave_out(struct history_walk *walk, const struct stored_file *file, int error)
{
	char start[MOMENT_TEXT_SIZE];

	if (error == -ENOMEM || error == -EOVERFLOW)
		return error;
	if (error == -ENOENT)
		return may_be_summarised(walk->store, file) ? -EAGAIN : 0;

	if (walk->notes && walk->unreadable++ < MAX_FILES_NAMED)
		notes_add(walk->notes, "left out the %s of %s: %s", file->tier ? "summary" : "interval",
			  moment_format(file->start, start), describe_unreadable(error));
	return 0;
}

/* Whether the interval has a further file, of the walk's type. */
static bool has_further_file(const struct history_walk *walk, struct stored_file file)
{
	file.tag = walk->type - profile_types + 1;
	return store_find(walk->store, &file);
}

static int walk_interval(struct history_walk *walk, const struct stored_file *file)
{
	_cleanup_(profile_freep) struct profile *profile = NULL;
	const struct profile_type *type = stored_file_type(file);

	if (may_have_type(walk, file)) {
		int r = interval_read(walk->store->shelves[TIER_INTERVAL].fd, file, &profile);

		if (r < 0)
			return leave_out(walk, file, r);
		type = profile_info(profile)->type;
		if (!walk->type || type == walk->type)
			return walk->visit_interval(walk, file, profile);
	}
	if (history_walk_covers(walk, file)) {
		type_set_add(&walk->other_types, type);
		walk->of_other_modes += profile && !has_further_file(walk, *file);
	}
	return 0;
}

static struct members members_of(const struct stored_file *file, const struct stored_file *end)
{
	struct members members = { file + 1, file + 1 };

	while (members.end < end && members.end->tier < file->tier)
		members.end++;
	return members;
}

/* Whether all that they have of the walk's time is still on the disk, in themselves or in their members. */
static bool are_complete(const struct history_walk *walk, struct members members)
{
	struct members inner;

	for (const struct stored_file *file = members.first; file < members.end; file = inner.end) {
		inner = members_of(file, members.end);
		if (touches(walk, file) && may_have_type(walk, file) && !store_find(walk->store, file) &&
		    (file->tier == TIER_INTERVAL || !are_complete(walk, inner)))
			return false;
	}
	return true;
}

static bool suits(const struct history_walk *walk, const struct summary *summary)
{
	const struct summary_counts *counts =
		walk->type ? &summary->counts[walk->type - profile_types] : NULL;

	if (!walk->cuts_summaries && !lies_within(walk, &summary->file))
		return false;
	return !counts || !counts->intervals ||
	       (summary->file.tier <= walk->coarsest && !(counts->lacks & walk->needs));
}

static int take_summary(struct history_walk *walk, const struct summary *summary)
{
	const struct summary_counts *own;
	uint64_t firsts = 0;
	int r;

	if (!walk->cuts_summaries && !history_walk_covers(walk, &summary->file))
		return 0;
	if (!walk->type)
		return walk->visit_summary(walk, summary);

	own = &summary->counts[walk->type - profile_types];
	r = own->intervals ? walk->visit_summary(walk, summary) : 0;
	if (r < 0)
		return r;

	for (size_t i = 0; i < PROFILE_TYPE_COUNT; i++) {
		firsts += summary->counts[i].firsts;
		if (summary->counts[i].intervals && &summary->counts[i] != own)
			type_set_add(&walk->other_types, &profile_types[i]);
	}
	walk->of_other_modes += firsts - MIN(firsts, own->intervals);
	return r;
}

static int walk_file(struct history_walk *walk, const struct stored_file *file, struct members members);

static int walk_members(struct history_walk *walk, struct members members)
{
	struct members inner;
	int r = 0;

	for (const struct stored_file *file = members.first; file < members.end && r == 0; file = inner.end) {
		inner = members_of(file, members.end);
		r = walk_file(walk, file, inner);
	}
	return r;
}

/* `members` are NULL unless a coarser summary has named them. */
static int walk_summary(struct history_walk *walk, const struct stored_file *file, struct members members)
{
	_cleanup_(summary_close) struct summary summary = {};
	_cleanup_(array_clear) stored_file_list own = {};
	int r = summary_open(&summary, walk->store->shelves[file->tier].fd, file);
	bool is_open = r == 0, is_suitable = is_open && suits(walk, &summary);

	if (is_suitable && (r = take_summary(walk, &summary)) >= 0)
		return r;

	if (is_open && !members.first && summary_read_members(&summary, &own) == 0 && own.count)
		members = (struct members){ own.items, own.items + own.count };
	if (r == 0 && (!members.first || !are_complete(walk, members)) &&
	    (r = take_summary(walk, &summary)) >= 0)
		return r;

	return (r < 0 ? leave_out(walk, file, r) : 0) ?: walk_members(walk, members);
}

static int walk_file(struct history_walk *walk, const struct stored_file *file, struct members members)
{
	const struct stored_file *listed = touches(walk, file) ? store_find(walk->store, file) : NULL;

	if (!listed)
		return touches(walk, file) ? walk_members(walk, members) : 0;
	/* The store could not tell what is in it, so its members count as not summarised. */
	if (listed->error)
		return leave_out(walk, file, listed->error);
	return file->tier == TIER_INTERVAL ? walk_interval(walk, file) : walk_summary(walk, file, members);
}

int history_walk(struct history_walk *walk)
{
	_cleanup_(array_clear) stored_file_list tops = {};
	int r = 0;

	for (enum tier tier = 0; tier < TIER_COUNT; tier++)
		ARRAY_FOREACH(file, &walk->store->shelves[tier].files)
			if (!file->summarised && touches(walk, file) && array_push(&tops, *file) < 0)
				return -ENOMEM;
	array_sort(&tops, stored_file_compare);

	for (size_t i = tops.count; i-- > 0 && r == 0;)
		r = walk_file(walk, &tops.items[i], (struct members){});
	if (walk->unreadable > MAX_FILES_NAMED)
		notes_add(walk->notes, "left out %zu more files that cannot be read",
			  walk->unreadable - MAX_FILES_NAMED);
	return MIN(r, 0);
}

static int note_type_of_interval(struct history_walk *walk, _unused_ const struct stored_file *file,
				 const struct profile *profile)
{
	*(const struct profile_type **)walk->context = profile_info(profile)->type;
	return 1;
}

static int note_type_of_summary(struct history_walk *walk, const struct summary *summary)
{
	*(const struct profile_type **)walk->context = summary->first_type;
	return summary->first_type != NULL;
}

int history_default_type(const struct store *store, uint64_t since, uint64_t until,
			 const struct profile_type **ret)
{
	*ret = NULL;
	return history_walk(&(struct history_walk){ store, since, until,
						    .visit_interval = note_type_of_interval,
						    .visit_summary = note_type_of_summary, .context = ret });
}

int history_ask(const char *state_directory, int (*ask)(const struct store *store, void *context),
		void *context, struct failure *failure)
{
	for (unsigned attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
		_cleanup_(store_close) struct store store = {};
		int r = store_open(&store, state_directory, false, failure);

		if (r == -EACCES)
			failure_advise(failure, "The history is private to the daemon's user. Run as root.");
		else if (r == -ENOENT)
			failure_advise(
				failure,
				"Start 'pyperfd daemon' first, or name its directory with --state-dir.");
		if (r < 0)
			return r;

		r = ask(&store, context);
		if (r != -EAGAIN)
			return r < 0 ? failure_set(failure, r, "cannot merge the history: %m") : 0;
	}
	failure_set(failure, -EAGAIN, "the daemon keeps replacing the files of that time with summaries");
	failure_advise(failure, "Try again in a moment.");
	return -EAGAIN;
}
