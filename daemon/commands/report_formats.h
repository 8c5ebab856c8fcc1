/* The forms of `pyperfd report` besides the summary. */
#pragma once

#include "base/json.h"
#include "daemon/output/own_sources.h"
#include "daemon/output/printout.h"
#include "profile/line_ranking.h"

/* Of the JSON of `report` and `diff`. */
#define REPORT_FORMAT_VERSION 1

/* Whether its time can be told apart into Python's and native code's, which takes both kinds of frame. */
bool report_tells_native(const struct profile *profile);

/* The own functions with most of the value, with their source. */
int report_put_listing(struct printout *out, const struct profile *profile,
		       const struct line_ranking *ranking, const struct sources *sources);

int report_put_json(struct buffer *out, const struct profile *profile, const struct options *options,
		    const struct sources *sources);
