/* Reads the tables, then turns locations into frames, and then reads the samples. */
#include "base/array.h"
#include "format/gzip.h"
#include "format/pprof.h"
#include "format/pprof_schema.h"
#include "format/pprof_timeline.h"
#include "format/protobuf.h"
#include "profile/label_sets.h"

/* Far more than a full profile has, and few enough that a file of empty entries takes little memory. */
#define MAX_TABLE_SIZE ((size_t)1 << 20)

/* No entry of ours is longer, and ids would let a small file have a long one parsed over and over. */
#define MAX_ENTRY_SIZE 128

typedef ARRAY(struct protobuf_reader) message_list;
typedef ARRAY(struct label) label_array;

/* An invalid reference is remembered in `damaged`, so that the lookups below always return something. */
struct reader {
	struct buffer texts;
	ARRAY(size_t) strings; /* offsets into `texts` */
	message_list mappings;
	message_list functions;
	message_list locations;
	ARRAY(uint32_t) frames; /* of all locations in turn, each leaf first */
	ARRAY(size_t) location_ends; /* in `frames`; the first entry is 0 */
	label_array sample_labels, process_labels; /* of the sample in hand */
	ARRAY(uint32_t) samples; /* the profile's index for each, if there is a timeline */
	size_t value_index;
	struct profile *profile;
	bool damaged;
};

static void reader_clear(struct reader *reader)
{
	buffer_clear(&reader->texts);
	array_clear(&reader->strings);
	array_clear(&reader->mappings);
	array_clear(&reader->functions);
	array_clear(&reader->locations);
	array_clear(&reader->frames);
	array_clear(&reader->location_ends);
	array_clear(&reader->sample_labels);
	array_clear(&reader->process_labels);
	array_clear(&reader->samples);
	profile_free(reader->profile);
}

static bool next_field(struct reader *reader, struct protobuf_reader *message, struct protobuf_field *ret)
{
	int r = protobuf_next_field(message, ret);

	reader->damaged |= r < 0;
	return !reader->damaged && r > 0;
}

static bool next_varint(struct reader *reader, struct protobuf_reader *packed, uint64_t *ret)
{
	int r = protobuf_next_varint(packed, ret);

	reader->damaged |= r < 0;
	return !reader->damaged && r > 0;
}

static struct protobuf_field field_of(struct reader *reader, struct protobuf_reader message, uint32_t number)
{
	struct protobuf_field field = {};

	if (!reader->damaged)
		reader->damaged = protobuf_find_field(message, number, &field) < 0;
	return field;
}

static uint64_t number_of(struct reader *reader, struct protobuf_reader message, uint32_t number)
{
	return field_of(reader, message, number).value;
}

static const char *text_of(struct reader *reader, struct protobuf_reader message, uint32_t number)
{
	uint64_t index = number_of(reader, message, number);

	reader->damaged |= index >= reader->strings.count;
	return reader->damaged ? "" : reader->texts.data + reader->strings.items[index];
}

/* Our ids are positions plus one. */
static struct protobuf_reader entry_of(struct reader *reader, const message_list *table, uint64_t id)
{
	reader->damaged |= id == 0 || id > table->count || table->items[id - 1].size > MAX_ENTRY_SIZE;
	return reader->damaged ? (struct protobuf_reader){} : table->items[id - 1];
}

static int add_string(struct reader *reader, struct protobuf_reader bytes)
{
	if (reader->strings.count >= MAX_TABLE_SIZE)
		return -EFBIG;
	if (array_push(&reader->strings, reader->texts.size) < 0)
		return -ENOMEM;

	buffer_append(&reader->texts, bytes.data, bytes.size);
	buffer_append(&reader->texts, "", 1);
	return buffer_status(&reader->texts);
}

static int add_entry(message_list *table, struct protobuf_reader bytes)
{
	return table->count < MAX_TABLE_SIZE ? array_push(table, bytes) : -EFBIG;
}

static int read_tables(struct reader *reader, struct protobuf_reader file)
{
	struct protobuf_field field;
	int r = 0;

	while (r == 0 && next_field(reader, &file, &field)) {
		if (field.number == PPROF_STRING)
			r = add_string(reader, field.bytes);
		else if (field.number == PPROF_MAPPING)
			r = add_entry(&reader->mappings, field.bytes);
		else if (field.number == PPROF_FUNCTION)
			r = add_entry(&reader->functions, field.bytes);
		else if (field.number == PPROF_LOCATION)
			r = add_entry(&reader->locations, field.bytes);
	}
	return r;
}

static bool is_value_type(struct reader *reader, struct protobuf_reader message,
			  const struct value_type *type)
{
	return strcmp(text_of(reader, message, TYPE_NAME), type->name) == 0 &&
	       strcmp(text_of(reader, message, TYPE_UNIT), type->unit) == 0;
}

/* Also finds which of a sample's values is of that type. */
static bool has_type(struct reader *reader, struct protobuf_reader file, const struct profile_type *type)
{
	struct protobuf_field field;

	if (!is_value_type(reader, field_of(reader, file, PPROF_PERIOD_TYPE).bytes,
			   profile_type_period(type)))
		return false;

	for (reader->value_index = 0; next_field(reader, &file, &field);) {
		if (field.number != PPROF_SAMPLE_TYPE)
			continue;
		if (is_value_type(reader, field.bytes, &type->value))
			return true;
		reader->value_index++;
	}
	return false;
}

static const struct profile_type *read_type(struct reader *reader, struct protobuf_reader file)
{
	for (size_t i = 0; i < PROFILE_TYPE_COUNT; i++)
		if (has_type(reader, file, &profile_types[i]))
			return &profile_types[i];
	return has_type(reader, file, &heap_profile_type) ? &heap_profile_type : NULL;
}

static int read_header(struct reader *reader, struct protobuf_reader file)
{
	const char *conventions = text_of(reader, file, PPROF_COMMENT);
	const struct profile_info info = {
		.type = read_type(reader, file),
		.period = number_of(reader, file, PPROF_PERIOD),
		.start = number_of(reader, file, PPROF_TIME),
		.duration = number_of(reader, file, PPROF_DURATION),
		.gil_only = number_of(reader, file, PPROF_GIL_ONLY),
	};

	if (!reader->damaged && (strcmp(conventions, PPROF_CONVENTIONS) != 0 || !info.type))
		return -EPROTONOSUPPORT;
	if (reader->damaged || !info.period || (info.period | info.start | info.duration) > INT64_MAX)
		return -EBADMSG;
	return profile_new(&info, &reader->profile);
}

/* `frame` has what the location and its mapping say. */
static int read_line(struct reader *reader, struct protobuf_reader line, struct frame frame)
{
	struct protobuf_reader function =
		entry_of(reader, &reader->functions, number_of(reader, line, LINE_FUNCTION));
	uint64_t module_size = number_of(reader, function, FUNCTION_MODULE_SIZE);
	_cleanup_free_ char *module = NULL;
	uint32_t id;
	int r;

	frame.name = text_of(reader, function, FUNCTION_NAME);
	frame.file = text_of(reader, function, FUNCTION_FILE);
	frame.first_line = number_of(reader, function, FUNCTION_FIRST_LINE);
	frame.line = number_of(reader, line, LINE_NUMBER);

	if (module_size) {
		if (module_size > PROFILE_MAX_TEXT || strnlen(frame.name, module_size + 1) <= module_size)
			return -EBADMSG;
		frame.module = module = strndup(frame.name, module_size);
		if (!module)
			return -ENOMEM;
		frame.name += module_size + 1;
	}
	if (number_of(reader, function, FUNCTION_UNNAMED))
		frame.name = "";
	else
		frame.address = 0;

	if (reader->frames.count >= 8 * MAX_TABLE_SIZE)
		return -EFBIG;
	r = profile_add_frame(reader->profile, &frame, &id);
	return r < 0 ? r : array_push(&reader->frames, id);
}

static int read_location(struct reader *reader, struct protobuf_reader location)
{
	struct protobuf_reader mapping =
		entry_of(reader, &reader->mappings, number_of(reader, location, LOCATION_MAPPING));
	const char *file = text_of(reader, mapping, MAPPING_FILE);
	struct frame frame = {
		.kind = PPROF_LOOKUP(pprof_mappings, file),
		.build_id = text_of(reader, mapping, MAPPING_BUILD_ID),
		.address = number_of(reader, location, LOCATION_ADDRESS),
	};
	struct protobuf_field field;
	int r = 0;

	if (frame.kind >= ARRAY_SIZE(pprof_mappings)) {
		frame.kind = FRAME_NATIVE;
		frame.module = file;
	}

	while (r == 0 && next_field(reader, &location, &field)) {
		if (field.number != LOCATION_LINE)
			continue;
		/* All but the last line are inlined. */
		frame.inlined = field_of(reader, location, LOCATION_LINE).number;
		r = read_line(reader, field.bytes, frame);
	}
	return r < 0 ? r : array_push(&reader->location_ends, reader->frames.count);
}

/* Writes the frames so that they end just before `end`, and returns their number. */
static size_t read_stack(struct reader *reader, struct protobuf_reader ids, uint32_t *end)
{
	const size_t *ends = reader->location_ends.items;
	size_t depth = 0;
	uint64_t id;

	while (next_varint(reader, &ids, &id)) {
		if (id == 0 || id > reader->locations.count ||
		    ends[id] - ends[id - 1] > PROFILE_MAX_DEPTH - depth) {
			reader->damaged = true;
			break;
		}
		for (size_t i = ends[id - 1]; i < ends[id]; i++, depth++)
			*--end = reader->frames.items[i];
	}
	return depth;
}

static uint64_t read_value(struct reader *reader, struct protobuf_reader values)
{
	uint64_t value = 0;

	for (size_t i = 0; i <= reader->value_index && !reader->damaged; i++)
		if (!next_varint(reader, &values, &value))
			reader->damaged = true;
	return value;
}

static int add_label(label_array *labels, const struct label *label)
{
	return labels->count < LABEL_SET_MAX ? array_push(labels, *label) : -EFBIG;
}

/* Gives each label to the sample or to its process. */
static int read_labels(struct reader *reader, struct protobuf_reader message, struct sample *sample,
		       struct profile_process *process)
{
	struct protobuf_field field;
	int r = 0;

	reader->sample_labels.count = reader->process_labels.count = 0;
	while (r == 0 && next_field(reader, &message, &field)) {
		struct label label;

		if (field.number != SAMPLE_LABEL)
			continue;

		label.key = text_of(reader, field.bytes, LABEL_KEY);
		label.value = text_of(reader, field.bytes, LABEL_TEXT);
		label.number = number_of(reader, field.bytes, LABEL_NUMBER);
		if (number_of(reader, field.bytes, LABEL_OF_SAMPLE) || pprof_is_sample_key(label.key))
			r = add_label(&reader->sample_labels, &label);
		else if (strcmp(label.key, PPROF_KEY_PID) == 0)
			process->pid = (pid_t)label.number;
		else if (strcmp(label.key, PPROF_KEY_PROCESS) == 0)
			process->name = label.value;
		else
			r = add_label(&reader->process_labels, &label);
	}

	sample->labels = (struct labels){ reader->sample_labels.items, reader->sample_labels.count };
	process->labels = (struct labels){ reader->process_labels.items, reader->process_labels.count };
	return r;
}

static int read_sample(struct reader *reader, struct protobuf_reader message)
{
	struct sample sample = { .value =
					 read_value(reader, field_of(reader, message, SAMPLE_VALUES).bytes) };
	uint32_t frames[PROFILE_MAX_DEPTH], *end = frames + PROFILE_MAX_DEPTH;
	struct profile_process process = {};
	int r;

	sample.depth = read_stack(reader, field_of(reader, message, SAMPLE_LOCATIONS).bytes, end);
	sample.frames = end - sample.depth;
	r = IN_TURN(read_labels(reader, message, &sample, &process),
		    profile_add_process(reader->profile, &process, &sample.process),
		    profile_add_sample(reader->profile, &sample));
	return r == -EOVERFLOW ? -EBADMSG : MIN(r, 0);
}

static int read_profile(struct reader *reader, struct protobuf_reader file)
{
	struct protobuf_field field, timeline = field_of(reader, file, PPROF_TIMELINE);
	int r = IN_TURN(read_tables(reader, file), read_header(reader, file),
			array_push(&reader->location_ends, 0));

	for (size_t i = 0; i < reader->locations.count && r == 0; i++)
		r = read_location(reader, reader->locations.items[i]);
	while (r == 0 && next_field(reader, &file, &field))
		if (field.number == PPROF_SAMPLE)
			r = IN_TURN(read_sample(reader, field.bytes),
				    timeline.number ? array_push(&reader->samples,
								 profile_latest_sample(reader->profile)) :
						      0);
	if (r == 0 && timeline.number && !reader->damaged)
		r = pprof_read_timeline(timeline.bytes, reader->samples.items, reader->samples.count,
					reader->profile);
	return reader->damaged ? -EBADMSG : r;
}

int pprof_decode(const void *data, size_t size, struct profile **ret)
{
	_cleanup_(reader_clear) struct reader reader = {};
	int r = read_profile(&reader, (struct protobuf_reader){ data, size });

	if (r == 0)
		*ret = TAKE_PTR(reader.profile);
	return r;
}

int pprof_read(const void *data, size_t size, struct profile **ret)
{
	_cleanup_(buffer_clear) struct buffer plain = {};

	return gzip_expand(data, size, PPROF_MAX_READ_BYTES, &plain) ?:
		       pprof_decode(plain.data, plain.size, ret);
}
