/* What intervals tell, and a summary of them may not. Summaries store these bits, so they never change. */
#pragma once

enum detail {
	DETAIL_THREADS = 1 << 0,
	DETAIL_TRACES = 1 << 1,
	DETAIL_PROCESSES = 1 << 2, /* the PID of each */
	DETAIL_LABELS = 1 << 3, /* the rarer values */
	DETAIL_SERVICES = 1 << 4, /* the names of the smallest */
	DETAIL_NATIVE_STACKS = 1 << 5, /* the rare ones below each line of Python */
	DETAIL_STACKS = 1 << 6, /* any rare ones */
	DETAIL_LOWER_LEVELS = 1 << 7, /* those of a service other than its peak */
	DETAIL_SECONDS = 1 << 8, /* in the totals over time */
	DETAIL_TIMELINE = 1 << 9, /* which some of the intervals lacked as well */
};
