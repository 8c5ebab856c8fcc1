#include "format/pprof_timeline.h"

#include <string.h>

#include "format/pprof_schema.h"

enum {
	TIMELINE_RESOLUTION = 1,
	TIMELINE_ORDERED = 2,
	TIMELINE_THREAD = 3,
	TIMELINE_FIRST_COLUMN = 4,
};

enum {
	THREAD_ID = 1,
	THREAD_NAME = 2
};

/* Each is a packed field with a number for each slice. Like numbers compress better side by side. */
enum column {
	COLUMN_GAP, /* from the start of the slice before, zigzag coded; this and the length are in resolutions */
	COLUMN_LENGTH,
	COLUMN_THREAD,
	COLUMN_SAMPLE,
	COLUMN_VALUE,
	COLUMNS,
};

static uint64_t cell_of(const struct timeline *timeline, size_t index, enum column column)
{
	const struct slice *slice = &timeline->slices.items[index];
	int64_t gap = (int64_t)(slice->start - (index ? slice[-1].start : 0)) / (int64_t)timeline->resolution;
	const uint64_t cells[] = {
		[COLUMN_GAP] = protobuf_zigzag(gap), [COLUMN_LENGTH] = slice->length / timeline->resolution,
		[COLUMN_THREAD] = slice->thread,     [COLUMN_SAMPLE] = slice->sample,
		[COLUMN_VALUE] = slice->value,
	};

	return cells[column];
}

void pprof_put_timeline(struct buffer *out, const struct timeline *timeline)
{
	size_t whole = protobuf_begin(out, PPROF_TIMELINE), part;

	protobuf_put_number(out, TIMELINE_RESOLUTION, timeline->resolution);
	protobuf_put_number(out, TIMELINE_ORDERED, timeline->ordered);
	for (uint32_t id = 0; id < intern_count(&timeline->threads); id++) {
		part = protobuf_begin(out, TIMELINE_THREAD);
		protobuf_put_number(out, THREAD_ID, timeline_thread(timeline, id)->tid);
		protobuf_put_text(out, THREAD_NAME, timeline_thread(timeline, id)->name);
		protobuf_end(out, part);
	}
	for (enum column column = 0; column < COLUMNS; column++) {
		part = protobuf_begin(out, TIMELINE_FIRST_COLUMN + column);
		for (size_t i = 0; i < timeline->slices.count; i++)
			protobuf_put_varint(out, cell_of(timeline, i, column));
		protobuf_end(out, part);
	}
	protobuf_end(out, whole);
}

struct timeline_reader {
	struct timeline timeline;
	struct protobuf_reader columns[COLUMNS];
	ARRAY(uint32_t) threads; /* the timeline's id for each of the file's */
	uint64_t *unplaced; /* by sample: the value that no slice has had yet */
};

static void timeline_reader_clear(struct timeline_reader *reader)
{
	timeline_clear(&reader->timeline);
	array_clear(&reader->threads);
	free(reader->unplaced);
}

static int read_thread(struct timeline_reader *reader, struct protobuf_reader message)
{
	_cleanup_(buffer_clear) struct buffer text = {};
	struct protobuf_field tid = {}, name = {};
	uint32_t id;

	if (protobuf_find_field(message, THREAD_ID, &tid) < 0 ||
	    protobuf_find_field(message, THREAD_NAME, &name) < 0 || tid.value > INT32_MAX ||
	    reader->threads.count == TIMELINE_MAX_SLICES)
		return -EBADMSG;

	buffer_append(&text, name.bytes.data, name.bytes.size);
	return IN_TURN(buffer_status(&text),
		       timeline_add_thread(&reader->timeline,
					   (struct timeline_thread){ (pid_t)tid.value, buffer_text(&text) },
					   &id),
		       array_push(&reader->threads, id));
}

static int read_fields(struct timeline_reader *reader, struct protobuf_reader message)
{
	struct protobuf_field field;
	int r;

	while ((r = protobuf_next_field(&message, &field)) > 0) {
		if (field.number == TIMELINE_RESOLUTION)
			reader->timeline.resolution = field.value;
		else if (field.number == TIMELINE_ORDERED)
			reader->timeline.ordered = field.value;
		else if (field.number == TIMELINE_THREAD && (r = read_thread(reader, field.bytes)) < 0)
			break;
		else if (field.number - TIMELINE_FIRST_COLUMN < COLUMNS)
			reader->columns[field.number - TIMELINE_FIRST_COLUMN] = field.bytes;
	}
	if (reader->timeline.resolution < TIMELINE_FINEST || reader->timeline.resolution > INT64_MAX)
		return -EBADMSG;
	return r;
}

/* `*position` is the start of the slice before, in resolutions. */
static int read_slice(struct timeline_reader *reader, const uint32_t *samples, size_t count,
		      uint64_t *position)
{
	uint64_t resolution = reader->timeline.resolution, latest = INT64_MAX / resolution, cells[COLUMNS];
	struct slice slice;

	for (enum column column = 0; column < COLUMNS; column++)
		if (protobuf_next_varint(&reader->columns[column], &cells[column]) <= 0)
			return -EBADMSG;

	*position += protobuf_unzigzag(cells[COLUMN_GAP]);
	if (*position > latest || !cells[COLUMN_LENGTH] || cells[COLUMN_LENGTH] > latest - *position ||
	    cells[COLUMN_THREAD] >= reader->threads.count || cells[COLUMN_SAMPLE] >= count ||
	    samples[cells[COLUMN_SAMPLE]] == PROFILE_NO_SAMPLE ||
	    reader->timeline.slices.count == TIMELINE_MAX_SLICES)
		return -EBADMSG;

	slice = (struct slice){ samples[cells[COLUMN_SAMPLE]], reader->threads.items[cells[COLUMN_THREAD]],
				*position * resolution, cells[COLUMN_LENGTH] * resolution,
				cells[COLUMN_VALUE] };
	if (slice.value > reader->unplaced[slice.sample])
		return -EBADMSG;
	reader->unplaced[slice.sample] -= slice.value;
	return timeline_add(&reader->timeline, slice);
}

int pprof_read_timeline(struct protobuf_reader message, const uint32_t *samples, size_t count,
			struct profile *profile)
{
	_cleanup_(timeline_reader_clear) struct timeline_reader reader = {
		.unplaced = calloc(profile_sample_count(profile) + 1, sizeof(uint64_t)),
	};
	int r = reader.unplaced ? read_fields(&reader, message) : -ENOMEM;
	uint64_t position = 0;

	for (size_t i = 0; i < profile_sample_count(profile) && r == 0; i++)
		reader.unplaced[i] = profile_sample_without_stack(profile, i).value;
	while (r == 0 && reader.columns[COLUMN_GAP].size)
		r = read_slice(&reader, samples, count, &position);
	for (size_t i = 0; i < profile_sample_count(profile) && r == 0; i++)
		r = reader.unplaced[i] ? -EBADMSG : 0;

	if (r == 0)
		*profile_edit_timeline(profile) = TAKE(reader.timeline, (struct timeline){});
	return r;
}
