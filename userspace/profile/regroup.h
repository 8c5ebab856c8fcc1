/* Copies of a profile in which the samples have other owners. Each keeps the timeline. */
#pragma once

#include "profile/grouping.h"
#include "profile/label_sets.h"

/* Its label `service_name`, or else its name. */
const char *service_of_process(const struct profile_process *process);
/* For a filter of a merge. The process then points to `room`, which holds its only label. */
void process_become_service(struct profile_process *process, struct label *room);
/* Adds to a sample's labels those among `keys` that its process loses by that. */
void process_hand_down_labels(const struct profile_process *process, const struct group_keys *keys,
			      struct label_room *labels);

/*
 * One process for each service, or for each name of a process that has no service. Its labels are dropped, but those
 * among `keys` move to its samples.
 */
int profile_combine_services(const struct profile *from, const struct group_keys *keys, struct profile **ret);

/* Labels each sample with its thread, as far as the timeline knows it. Without a timeline, `from` is shared. */
int profile_split_threads(struct profile *from, struct profile **ret);
