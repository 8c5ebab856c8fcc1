/*
 * made_up_profile FORMAT large|timed|random NUMBER: writes a profile that would take long to record, or that has
 * everything odd at once, and prints its total time on standard error.
 */
#include <inttypes.h>
#include <string.h>

#include "format/format.h"
#include "tests/unit/sample_profiles.h"

/* The tests read the total as nanoseconds. */
static struct profile *random_time_profile(uint64_t seed)
{
	for (;; seed += 1000) {
		struct profile *profile = random_profile(seed);

		if (!profile_type_is_bytes(profile_info(profile)->type))
			return profile;
		profile_free(profile);
	}
}

/* The most slices that a timeline holds, spread over the samples and over 100 threads. */
static struct profile *with_full_timeline(struct profile *profile)
{
	struct timeline *timeline = profile_edit_timeline(profile);
	uint32_t count = profile_sample_count(profile), each = TIMELINE_MAX_SLICES / count;

	timeline->resolution = TIMELINE_FINEST;
	timeline->ordered = true;
	for (uint32_t i = 0; i < count * each; i++) {
		uint32_t sample = i / each, turn = sample / 100 * each + i % each;
		struct slice slice = { sample, .start = SAMPLE_START + turn * UINT64_C(2500000),
				       .length = 2500000 };
		struct timeline_thread thread = { (pid_t)(1 + sample % 100), "worker" };

		slice.value = SAMPLE_PERIOD / each + (i % each ? 0 : SAMPLE_PERIOD % each);
		if (timeline_add_thread(timeline, thread, &slice.thread) < 0 ||
		    timeline_add(timeline, slice) < 0)
			abort();
	}
	return profile;
}

int main(int argc, char **argv)
{
	_cleanup_(profile_freep) struct profile *profile = NULL;
	uint32_t number;

	if (argc != 4 || !format_by_name(argv[1]))
		return 2;

	number = strtoul(argv[3], NULL, 10);
	if (strcmp(argv[2], "timed") == 0)
		profile = with_full_timeline(large_profile(number));
	else
		profile = strcmp(argv[2], "large") == 0 ? large_profile(number) : random_time_profile(number);
	fprintf(stderr, "%" PRIu64 "\n", profile_total(profile));
	return format_by_name(argv[1])->write(profile, &(struct format_extras){}, stdout) < 0;
}
