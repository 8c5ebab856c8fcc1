#include "daemon/commands/take_snapshot.h"

int snapshot_take(const struct profiler_options *options, struct profile **ret, struct failure *failure)
{
	struct profiler_options settings = *options;
	_cleanup_(profiler_freep) struct profiler *profiler = NULL;

	settings.types = type_set_of(profile_type_by_name("wall"));
	settings.threads = true;
	settings.no_children = true;
	return profiler_new(&settings, &profiler, failure) ?: profiler_snapshot(profiler, ret, failure);
}
