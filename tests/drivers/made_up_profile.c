/*
 * made_up_profile FORMAT large|random NUMBER: writes a profile that would take long to record, or that has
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

int main(int argc, char **argv)
{
	_cleanup_(profile_freep) struct profile *profile = NULL;
	uint32_t number;

	if (argc != 4 || !format_by_name(argv[1]))
		return 2;

	number = strtoul(argv[3], NULL, 10);
	profile = strcmp(argv[2], "large") == 0 ? large_profile(number) : random_time_profile(number);
	fprintf(stderr, "%" PRIu64 "\n", profile_total(profile));
	return format_by_name(argv[1])->write(profile, &(struct format_extras){}, stdout) < 0;
}
