/* Pyroscope's Push and Parca's WriteRaw. Each wraps one gzipped pprof in its labels. */
#include "base/text.h"
#include "daemon/export/base64.h"
#include "daemon/export/protocol.h"
#include "format/pprof.h"
#include "format/protobuf.h"

/* The field numbers of push.v1.PushRequest and its parts. */
enum {
	REQUEST_SERIES = 1,

	SERIES_LABELS = 1,
	SERIES_SAMPLES = 2,

	LABEL_NAME = 1,
	LABEL_VALUE = 2,

	SAMPLE_RAW_PROFILE = 1,
};

static int encode_pprof(const struct series *series, size_t *cursor, struct buffer *out)
{
	struct upload_limits limits = upload_limits(series, *cursor);
	const struct pprof_options options = {
		.anonymous = true,
		.max_depth = limits.depth,
		.max_samples = limits.samples,
		.max_bytes = UPLOAD_MAX_PROFILE_BYTES,
	};

	return pprof_encode(series->profile, &options, cursor, out);
}

static void put_label(struct buffer *out, const char *name, const char *value)
{
	size_t label = protobuf_begin(out, SERIES_LABELS);

	protobuf_put_text(out, LABEL_NAME, name);
	protobuf_put_text(out, LABEL_VALUE, value);
	protobuf_end(out, label);
}

static int encode_push(const struct series *series, size_t *cursor, struct buffer *out)
{
	_cleanup_(buffer_clear) struct buffer pprof = {};
	int r = encode_pprof(series, cursor, &pprof);
	size_t raw_series, raw_sample;

	if (r < 0)
		return r;

	raw_series = protobuf_begin(out, REQUEST_SERIES);
	put_label(out, "__name__", profile_info(series->profile)->type->series_name);
	/* Asks the server not to subtract one profile from the next. */
	put_label(out, "__delta__", "false");
	for (size_t i = 0; i < series->labels.count; i++)
		put_label(out, series->labels.items[i].key, series->labels.items[i].value);

	raw_sample = protobuf_begin(out, SERIES_SAMPLES);
	protobuf_put_bytes(out, SAMPLE_RAW_PROFILE, pprof.data, pprof.size);
	protobuf_end(out, raw_sample);
	protobuf_end(out, raw_series);
	return buffer_status(out);
}

/* Parca's JSON gateway answers with plain HTTP statuses, and passes any proxy, unlike its gRPC service. */
static int encode_write_raw(const struct series *series, size_t *cursor, struct buffer *out)
{
	_cleanup_(buffer_clear) struct buffer pprof = {};
	int r = encode_pprof(series, cursor, &pprof);

	if (r < 0)
		return r;

	buffer_printf(out, "{\"series\":[{\"labels\":{\"labels\":[{\"name\":\"__name__\",\"value\":\"%s\"}",
		      profile_info(series->profile)->type->series_name);
	for (size_t i = 0; i < series->labels.count; i++) {
		buffer_printf(out, ",{\"name\":\"%s\",\"value\":", series->labels.items[i].key);
		text_append_json(out, series->labels.items[i].value);
		buffer_puts(out, "}");
	}
	buffer_puts(out, "]},\"samples\":[{\"rawProfile\":\"");
	base64_append(out, pprof.data, pprof.size);
	buffer_puts(out, "\"}]}]}");
	return buffer_status(out);
}

/* Both servers turn gRPC codes into statuses, and give 500 for a profile that they cannot decode. */
static enum verdict judge(long status, const struct buffer *body, struct buffer *reason)
{
	if (status / 100 == 2)
		return VERDICT_ACCEPTED;

	buffer_puts(reason, buffer_text(body));
	if (status == 500)
		return VERDICT_SUSPECT;
	if (status == 408 || status == 429 || (status / 100 == 5 && status != 501))
		return VERDICT_RETRY;
	return VERDICT_REFUSED;
}

const struct protocol pyroscope_protocol = {
	.name = "pyroscope",
	.path = "/push.v1.PusherService/Push",
	.headers = { "Content-Type: application/proto", "Connect-Protocol-Version: 1" },
	.encode = encode_push,
	.judge = judge,
};

const struct protocol parca_protocol = {
	.name = "parca",
	.path = "/api/profiles/writeraw",
	.headers = { "Content-Type: application/json" },
	.encode = encode_write_raw,
	.judge = judge,
};
