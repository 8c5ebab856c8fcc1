/* Every text that identity and the history read: /proc files, runtimes' files, file names and typed times. */
#include <assert.h>
#include <string.h>

#include "base/clock.h"
#include "daemon/service/application.h"
#include "daemon/service/container.h"
#include "daemon/service/moment.h"
#include "daemon/service/store.h"

#define POD_UID "0b1e7c52-3f4a-4d6b-9a8c-1d2e3f4a5b6c"
#define NOW (1774778400 * NS_PER_SECOND)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_free_ char *text = calloc(1, size + 1);
	char name[APPLICATION_NAME_SIZE];
	struct container container = { 0 };
	struct stored_profile stored;
	struct placement placement;
	struct moment moment;

	if (!text)
		return 0;
	memcpy(text, data, size);

	if (application_name(text, size, name) == APPLICATION_NAMED)
		assert(name[0] && !strchr(name, '/') && memmem(text, size, name, strlen(name)));

	placement_parse(text, &placement);
	assert(strlen(placement.container_id) % 64 == 0);

	container_parse_pod_directory(text, POD_UID, &container);
	container_parse_mounts(text, POD_UID, &container);
	container_parse_docker(text, &container);

	if (store_parse_name(text, &stored))
		assert(!strchr(text, '/'));
	if (moment_parse(text, NOW, size % 2 ? NOW : 0, &moment) == 0)
		assert(moment.time + moment.extent > moment.time);
	return 0;
}
