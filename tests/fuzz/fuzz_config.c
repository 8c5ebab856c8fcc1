/* The configuration file: whatever is accepted must be safe to apply, and a refusal must name a place. */
#include <assert.h>
#include <string.h>

#include "daemon/config/config.h"
#include "daemon/config/process_rules.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct options command_line = { .command = COMMAND_DAEMON };
	_cleanup_(buffer_clear) struct buffer contents = { 0 };
	_cleanup_(config_freep) struct config *config = NULL;
	_cleanup_(identity_clear) struct identity identity = { 0 };
	struct failure failure;

	buffer_append(&contents, data, size);
	if (config_parse(&command_line, "config.json", &contents, &config, &failure) < 0) {
		assert(strncmp(failure.message, "config.json:", strlen("config.json:")) == 0);
		return 0;
	}

	labels_set(&identity.labels, "service_name", "shop");
	labels_set(&identity.labels, "pod", "shop-1");
	labels_set(&identity.facts, "command_line", "python3 shop.py");
	rules_apply(config->rules, &identity);
	assert(labels_text(identity.labels.view, "service_name")[0]);
	return 0;
}
