#include "daemon/identity/labels.h"

#include <string.h>

static size_t find(const struct labels *labels, const char *key)
{
	size_t index = 0;

	while (index < labels->count && strcmp(labels->items[index].key, key) != 0)
		index++;
	return index;
}

const char *labels_get(const struct labels *labels, const char *key)
{
	size_t index = find(labels, key);

	return index < labels->count ? labels->items[index].value : "";
}

void labels_set(struct labels *labels, const char *key, const char *value)
{
	size_t index = find(labels, key);

	if (!value || !value[0]) {
		if (index < labels->count)
			labels->items[index] = labels->items[--labels->count];
		return;
	}
	if (index == LABELS_MAX)
		return;

	labels->count = MAX(labels->count, index + 1);
	snprintf(labels->items[index].key, LABEL_KEY_SIZE, "%s", key);
	snprintf(labels->items[index].value, LABEL_VALUE_SIZE, "%s", value);
}
