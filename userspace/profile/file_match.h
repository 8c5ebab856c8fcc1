/* Which source files of two profiles are the same, though the checkout has moved or a script has another name. */
#pragma once

#include "profile/profile.h"

/* Copies `before`, with the names that `after` has for the files and modules that are in both. */
int profile_rename_files(const struct profile *before, const struct profile *after, struct profile **ret);
