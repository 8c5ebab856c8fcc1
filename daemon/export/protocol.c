#include "daemon/export/protocol.h"

const struct protocol *protocol_of(enum backend_kind kind)
{
	static const struct protocol *const protocols[BACKEND_KINDS] = {
		[BACKEND_PYROSCOPE] = &pyroscope_protocol,
		[BACKEND_PARCA] = &parca_protocol,
		[BACKEND_OTLP] = &otlp_protocol,
	};

	return protocols[kind];
}

const char *backend_name(enum backend_kind kind)
{
	return protocol_of(kind)->name;
}
