/* Copies of a profile in which the samples have other owners. Each keeps the timeline. */
#pragma once

#include "profile/grouping.h"

/*
 * One process for each service, or for each name of a process that has no service. Its labels are dropped, but those
 * among `keys` move to its samples.
 */
int profile_combine_services(const struct profile *from, const struct group_keys *keys, struct profile **ret);

/* Labels each sample with its thread, as far as the timeline knows it. Without a timeline, `from` is shared. */
int profile_split_threads(struct profile *from, struct profile **ret);
