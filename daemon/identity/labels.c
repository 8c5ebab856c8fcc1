#include "daemon/identity/labels.h"

void labels_set(struct label_list *list, const char *key, const char *value)
{
	char bounded[LABEL_VALUE_SIZE];

	snprintf(bounded, sizeof(bounded), "%s", value ?: "");
	if (list->view.count < LABELS_MAX || *labels_text(list->view, key))
		label_list_set(list, key, bounded);
}
