/* The labels of one process while they are being decided. A zeroed set is empty. */
#pragma once

#include "daemon/export/series.h"

#define LABELS_MAX SERIES_MAX_LABELS
#define LABEL_KEY_SIZE 64
#define LABEL_VALUE_SIZE 256

struct labels {
	size_t count;
	struct {
		char key[LABEL_KEY_SIZE];
		char value[LABEL_VALUE_SIZE];
	} items[LABELS_MAX];
};

/* "" if there is none. */
const char *labels_get(const struct labels *labels, const char *key);
/* NULL or "" removes the label. A long value is cut, and a full set takes no new key. */
void labels_set(struct labels *labels, const char *key, const char *value);
