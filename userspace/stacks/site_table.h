/* The latest stack of each site at which a thread waits often. See bpf/sources/wait_sites.h. A zeroed one is empty. */
#pragma once

#include "base/map.h"
#include "kernel/record_view.h"

struct site_table {
	struct map by_site;
	size_t bytes;
	uint64_t next_sweep;
};

/* Copies the sample. A table that is full of sites in use stays as it is. */
int site_table_put(struct site_table *table, const struct sample_view *view);
/* NULL if it has none. Otherwise the site counts as in use at `now`. */
const struct sample_view *site_table_find(struct site_table *table, uint64_t id, uint64_t now);
/* Drops the sites that have gone unused. It is cheap to call often. */
void site_table_sweep(struct site_table *table, uint64_t now);

/* Calls back with each stack, until that fails. */
int site_table_each(const struct site_table *table,
		    int (*callback)(void *context, const struct sample_view *view), void *context);
void site_table_clear(struct site_table *table);
