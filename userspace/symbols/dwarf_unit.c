#include "symbols/dwarf_unit.h"

#include <dwarf.h>

/* Compilers number them from 1, and need a few hundred. */
#define MAX_ABBREVIATIONS 65536
#define MAX_RANGES 1000000
#define NO_FIELD ENTRY_FIELDS
#define VARYING (-1)

/* Reads one attribute, after passing over unwanted ones whose size is known. */
struct attribute_step {
	uint32_t skipped;
	uint16_t form;
	int8_t size;
	uint8_t field;
	int64_t constant;
};

struct abbreviation {
	uint8_t kind; /* ENTRY_END if the code has none */
	uint8_t kind_in_c;
	bool has_children;
	uint32_t present;
	uint32_t first_step, end_step;
	uint32_t skipped; /* after the last step */
};

static enum entry_kind kind_of(uint64_t tag)
{
	switch (tag) {
	case DW_TAG_subprogram:
		return ENTRY_FUNCTION;
	case DW_TAG_inlined_subroutine:
		return ENTRY_CALL;
	case DW_TAG_lexical_block:
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
		return ENTRY_GROUP;
	case DW_TAG_array_type:
	case DW_TAG_call_site:
	case DW_TAG_GNU_call_site:
	case DW_TAG_subroutine_type:
		return ENTRY_DATA;
	case DW_TAG_compile_unit:
	case DW_TAG_partial_unit:
	case DW_TAG_skeleton_unit:
		return ENTRY_UNIT;
	default:
		return ENTRY_OTHER;
	}
}

/* Other languages have methods in these. */
static enum entry_kind kind_in_c(uint64_t tag)
{
	return tag == DW_TAG_structure_type || tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type ?
		       ENTRY_DATA :
		       kind_of(tag);
}

static enum entry_field field_of(uint64_t attribute)
{
	static const uint16_t attributes[ENTRY_FIELDS] = {
		[FIELD_SIBLING] = DW_AT_sibling,
		[FIELD_NAME] = DW_AT_name,
		[FIELD_LINKAGE_NAME] = DW_AT_linkage_name,
		[FIELD_ORIGIN] = DW_AT_abstract_origin,
		[FIELD_SPECIFICATION] = DW_AT_specification,
		[FIELD_LOW_PC] = DW_AT_low_pc,
		[FIELD_HIGH_PC] = DW_AT_high_pc,
		[FIELD_RANGES] = DW_AT_ranges,
		[FIELD_CALL_FILE] = DW_AT_call_file,
		[FIELD_CALL_LINE] = DW_AT_call_line,
		[FIELD_LINE_PROGRAM] = DW_AT_stmt_list,
		[FIELD_DIRECTORY] = DW_AT_comp_dir,
		[FIELD_LANGUAGE] = DW_AT_language,
		[FIELD_STR_OFFSETS_BASE] = DW_AT_str_offsets_base,
		[FIELD_ADDR_BASE] = DW_AT_addr_base,
		[FIELD_RNGLISTS_BASE] = DW_AT_rnglists_base,
	};
	enum entry_field field = 0;

	if (attribute == DW_AT_MIPS_linkage_name)
		return FIELD_LINKAGE_NAME;
	if (attribute == DW_AT_GNU_addr_base)
		return FIELD_ADDR_BASE;
	while (field < NO_FIELD && attributes[field] != attribute)
		field++;
	return field;
}

static int size_of(const struct unit_format *format, uint64_t form)
{
	switch (form) {
	case DW_FORM_flag_present:
	case DW_FORM_implicit_const:
		return 0;
	case DW_FORM_data1:
	case DW_FORM_ref1:
	case DW_FORM_flag:
	case DW_FORM_strx1:
	case DW_FORM_addrx1:
		return 1;
	case DW_FORM_data2:
	case DW_FORM_ref2:
	case DW_FORM_strx2:
	case DW_FORM_addrx2:
		return 2;
	case DW_FORM_strx3:
	case DW_FORM_addrx3:
		return 3;
	case DW_FORM_data4:
	case DW_FORM_ref4:
	case DW_FORM_ref_sup4:
	case DW_FORM_strx4:
	case DW_FORM_addrx4:
		return 4;
	case DW_FORM_data8:
	case DW_FORM_ref8:
	case DW_FORM_ref_sup8:
	case DW_FORM_ref_sig8:
		return 8;
	case DW_FORM_addr:
		return format->address_size;
	case DW_FORM_ref_addr:
		return format->version == 2 ? format->address_size : format->offset_size;
	case DW_FORM_strp:
	case DW_FORM_strp_sup:
	case DW_FORM_line_strp:
	case DW_FORM_sec_offset:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		return format->offset_size;
	default:
		return VARYING;
	}
}

static bool read_steps(struct dwarf_unit *unit, struct dwarf_stream *stream,
		       struct abbreviation *abbreviation)
{
	for (;;) {
		uint64_t attribute = stream_uleb(stream), form = stream_uleb(stream);
		struct attribute_step step = {
			.skipped = abbreviation->skipped,
			.form = MIN(form, UINT16_MAX),
			.size = (int8_t)size_of(&unit->format, form),
			.field = abbreviation->kind >= ENTRY_FUNCTION || attribute == DW_AT_sibling ?
					 field_of(attribute) :
					 NO_FIELD,
			.constant = form == DW_FORM_implicit_const ? stream_sleb(stream) : 0,
		};

		if (stream->failed || (!attribute && !form))
			return !stream->failed;

		/* So an entry takes time in proportion to its size, however long its abbreviation is. */
		if (abbreviation->present & 1u << step.field)
			step.field = NO_FIELD;
		if (step.field == NO_FIELD && step.size != VARYING) {
			abbreviation->skipped += step.size;
			continue;
		}

		if (array_push(&unit->steps, step) < 0)
			return false;
		abbreviation->present |= 1u << step.field;
		abbreviation->skipped = 0;
	}
}

static bool read_abbreviation(struct dwarf_unit *unit)
{
	struct dwarf_stream *stream = &unit->file->sections[SECTION_ABBREV];
	struct abbreviation abbreviation = { .first_step = unit->steps.count };
	uint64_t code, tag;

	stream_seek(stream, TAKE(unit->unread_abbreviations, DWARF_ABSENT));
	code = stream_uleb(stream);
	tag = stream_uleb(stream);
	abbreviation.kind = kind_of(tag);
	abbreviation.kind_in_c = kind_in_c(tag);
	abbreviation.has_children = stream_byte(stream);
	if (!code || code >= MAX_ABBREVIATIONS || !read_steps(unit, stream, &abbreviation))
		return false;

	while (unit->abbreviations.count <= code)
		if (array_push(&unit->abbreviations, (struct abbreviation){}) < 0)
			return false;
	abbreviation.end_step = unit->steps.count;
	unit->abbreviations.items[code] = abbreviation;
	unit->unread_abbreviations = stream_offset(stream);
	return true;
}

static const struct abbreviation *find_abbreviation(struct dwarf_unit *unit, uint64_t code)
{
	while (code >= unit->abbreviations.count || !unit->abbreviations.items[code].kind)
		if (!read_abbreviation(unit))
			return NULL;
	return &unit->abbreviations.items[code];
}

static void read_varying(struct dwarf_unit *unit, struct dwarf_stream *stream, bool is_wanted,
			 struct dwarf_value *value)
{
	switch (value->form) {
	case DW_FORM_exprloc:
	case DW_FORM_block:
		stream_skip(stream, stream_uleb(stream));
		break;
	case DW_FORM_block1:
		stream_skip(stream, stream_byte(stream));
		break;
	case DW_FORM_block2:
	case DW_FORM_block4:
		stream_skip(stream, stream_unsigned(stream, value->form == DW_FORM_block2 ? 2 : 4));
		break;
	case DW_FORM_data16:
		stream_skip(stream, 16);
		break;
	case DW_FORM_string:
		value->text = is_wanted ? stream_lasting_text(stream, unit->texts) : stream_text(stream);
		break;
	case DW_FORM_sdata:
		value->number = stream_sleb(stream);
		break;
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
		value->number = stream_uleb(stream);
		break;
	default:
		stream->failed = true;
	}
}

static void read_attribute(struct dwarf_unit *unit, struct dwarf_stream *stream,
			   const struct attribute_step *step, struct dwarf_value *value)
{
	int8_t size = step->size;

	value->form = step->form;
	if (step->form == DW_FORM_indirect) {
		value->form = stream_uleb(stream);
		size = (int8_t)size_of(&unit->format, value->form);
	}

	if (size == VARYING)
		read_varying(unit, stream, step->field != NO_FIELD, value);
	else
		value->number = size ? stream_unsigned(stream, size) : (uint64_t)step->constant;
}

bool dwarf_unit_next(struct dwarf_unit *unit, struct dwarf_entry *entry)
{
	struct dwarf_stream *stream = &unit->file->sections[SECTION_INFO];
	const struct abbreviation *abbreviation;
	struct dwarf_value unwanted;
	uint64_t code;

	if (!stream_is_before(stream, unit->end))
		return false;

	entry->offset = stream_offset(stream);
	code = stream_uleb(stream);
	abbreviation =
		code ? find_abbreviation(unit, code) : &(const struct abbreviation){ .kind = ENTRY_END };
	if (!abbreviation)
		return false;

	entry->kind = unit->is_c ? abbreviation->kind_in_c : abbreviation->kind;
	entry->has_children = abbreviation->has_children;
	entry->present = abbreviation->present;
	for (size_t i = abbreviation->first_step; i < abbreviation->end_step && !stream->failed; i++) {
		const struct attribute_step *step = &unit->steps.items[i];

		stream_skip(stream, step->skipped);
		read_attribute(unit, stream, step,
			       step->field == NO_FIELD ? &unwanted : &entry->fields[step->field]);
	}
	stream_skip(stream, abbreviation->skipped);
	return !stream->failed;
}

/* Item `index` of a table that a field of the root locates. */
static uint64_t read_indexed(const struct dwarf_unit *unit, enum dwarf_section section, enum entry_field base,
			     uint64_t index)
{
	struct dwarf_stream *stream = &unit->file->sections[section];
	size_t size = section == SECTION_ADDR ? unit->format.address_size : unit->format.offset_size;
	uint64_t start = dwarf_entry_number(&unit->root, base), value;

	if (start > stream->size || index > stream->size)
		return DWARF_ABSENT;

	stream_seek(stream, start + index * size);
	value = stream_unsigned(stream, size);
	return stream->failed ? DWARF_ABSENT : value;
}

static uint64_t indexed_address(const struct dwarf_unit *unit, uint64_t index)
{
	return read_indexed(unit, SECTION_ADDR, FIELD_ADDR_BASE, index);
}

static uint16_t form_of(const struct dwarf_entry *entry, enum entry_field field)
{
	return dwarf_entry_has(entry, field) ? entry->fields[field].form : 0;
}

static uint64_t address_of(const struct dwarf_unit *unit, const struct dwarf_entry *entry,
			   enum entry_field field)
{
	switch (form_of(entry, field)) {
	case DW_FORM_addr:
		return entry->fields[field].number;
	case DW_FORM_addrx:
	case DW_FORM_addrx1 ... DW_FORM_addrx4:
	case DW_FORM_GNU_addr_index:
		return indexed_address(unit, entry->fields[field].number);
	default:
		return DWARF_ABSENT;
	}
}

uint64_t dwarf_entry_number(const struct dwarf_entry *entry, enum entry_field field)
{
	switch (form_of(entry, field)) {
	case DW_FORM_data1:
	case DW_FORM_data2:
	case DW_FORM_data4:
	case DW_FORM_data8:
	case DW_FORM_udata:
	case DW_FORM_sdata:
	case DW_FORM_implicit_const:
	case DW_FORM_sec_offset:
		return entry->fields[field].number;
	default:
		return DWARF_ABSENT;
	}
}

const char *dwarf_entry_text(const struct dwarf_unit *unit, const struct dwarf_entry *entry,
			     enum entry_field field)
{
	const struct dwarf_value *value = &entry->fields[field];
	const struct dwarf_file *file = unit->file;

	switch (form_of(entry, field)) {
	case DW_FORM_string:
		return value->text;
	case DW_FORM_strp:
		return stream_text_at(&file->sections[SECTION_STR], value->number);
	case DW_FORM_line_strp:
		return stream_text_at(&file->sections[SECTION_LINE_STR], value->number);
	case DW_FORM_strp_sup:
	case DW_FORM_GNU_strp_alt:
		return file->supplement ?
			       stream_text_at(&file->supplement->sections[SECTION_STR], value->number) :
			       NULL;
	case DW_FORM_strx:
	case DW_FORM_strx1 ... DW_FORM_strx4:
		return stream_text_at(
			&file->sections[SECTION_STR],
			read_indexed(unit, SECTION_STR_OFFSETS, FIELD_STR_OFFSETS_BASE, value->number));
	default:
		return NULL;
	}
}

static uint64_t reference_of(const struct dwarf_unit *unit, const struct dwarf_entry *entry,
			     enum entry_field field)
{
	const struct dwarf_value *value = &entry->fields[field];

	switch (form_of(entry, field)) {
	case DW_FORM_ref1 ... DW_FORM_ref_udata:
		return value->number < unit->end - unit->start ? unit->start + value->number : DWARF_ABSENT;
	case DW_FORM_ref_addr:
		return value->number;
	case DW_FORM_ref_sup4:
	case DW_FORM_ref_sup8:
	case DW_FORM_GNU_ref_alt:
		return value->number | IN_SUPPLEMENT;
	default:
		return DWARF_ABSENT;
	}
}

uint64_t dwarf_entry_origin(const struct dwarf_unit *unit, const struct dwarf_entry *entry)
{
	return reference_of(unit, entry,
			    dwarf_entry_has(entry, FIELD_ORIGIN) ? FIELD_ORIGIN : FIELD_SPECIFICATION);
}

bool dwarf_unit_skip_children(struct dwarf_unit *unit, const struct dwarf_entry *entry)
{
	struct dwarf_stream *stream = &unit->file->sections[SECTION_INFO];
	uint64_t sibling = reference_of(unit, entry, FIELD_SIBLING);

	if (sibling <= stream_offset(stream) || sibling >= unit->end)
		return false;

	stream_skip(stream, sibling - stream_offset(stream));
	return true;
}

static int add_range(code_ranges *ranges, uint64_t start, uint64_t end)
{
	if (ranges->count >= MAX_RANGES)
		return -E2BIG;
	return start && start != DWARF_ABSENT ? array_push(ranges, (struct code_range){ start, end }) : 0;
}

static int read_old_ranges(const struct dwarf_unit *unit, uint64_t offset, code_ranges *ranges)
{
	struct dwarf_stream *stream = &unit->file->sections[SECTION_RANGES];
	size_t size = unit->format.address_size;
	uint64_t base = unit->base_address;
	int r = 0;

	stream_seek(stream, offset);
	while (r == 0) {
		uint64_t start = stream_unsigned(stream, size), end = stream_unsigned(stream, size);

		if (stream->failed || (!start && !end))
			break;
		if (start == UINT64_MAX >> (64 - 8 * size))
			base = end;
		else
			r = add_range(ranges, base + start, base + end);
	}
	return r;
}

static uint64_t read_listed_address(const struct dwarf_unit *unit, struct dwarf_stream *stream, uint8_t kind)
{
	return kind < DW_RLE_offset_pair ? indexed_address(unit, stream_uleb(stream)) :
					   stream_unsigned(stream, unit->format.address_size);
}

static int read_ranges(const struct dwarf_unit *unit, uint64_t offset, code_ranges *ranges)
{
	struct dwarf_stream *stream = &unit->file->sections[SECTION_RNGLISTS];
	uint64_t base = unit->base_address, start, end;
	int r = 0;

	stream_seek(stream, offset);
	while (r == 0) {
		uint8_t kind = stream_byte(stream);

		switch (kind) {
		case DW_RLE_base_address:
		case DW_RLE_base_addressx:
			base = read_listed_address(unit, stream, kind);
			continue;
		case DW_RLE_offset_pair:
			start = base + stream_uleb(stream);
			end = base + stream_uleb(stream);
			break;
		case DW_RLE_start_end:
		case DW_RLE_startx_endx:
			start = read_listed_address(unit, stream, kind);
			end = read_listed_address(unit, stream, kind);
			break;
		case DW_RLE_start_length:
		case DW_RLE_startx_length:
			start = read_listed_address(unit, stream, kind);
			end = start + stream_uleb(stream);
			break;
		default:
			return 0;
		}
		if (stream->failed)
			break;
		r = add_range(ranges, start, end);
	}
	return r;
}

int dwarf_entry_ranges(const struct dwarf_unit *unit, const struct dwarf_entry *entry, code_ranges *ranges)
{
	uint64_t start = address_of(unit, entry, FIELD_LOW_PC), end = address_of(unit, entry, FIELD_HIGH_PC);
	uint64_t length = dwarf_entry_number(entry, FIELD_HIGH_PC);
	uint64_t list = dwarf_entry_number(entry, FIELD_RANGES);

	ranges->count = 0;
	if (start != DWARF_ABSENT && (end != DWARF_ABSENT || length != DWARF_ABSENT))
		return add_range(ranges, start, end != DWARF_ABSENT ? end : start + length);

	if (form_of(entry, FIELD_RANGES) == DW_FORM_rnglistx) {
		list = read_indexed(unit, SECTION_RNGLISTS, FIELD_RNGLISTS_BASE,
				    entry->fields[FIELD_RANGES].number);
		if (list != DWARF_ABSENT)
			list += dwarf_entry_number(&unit->root, FIELD_RNGLISTS_BASE);
	}
	if (list == DWARF_ABSENT)
		return 0;
	return unit->format.version >= 5 ? read_ranges(unit, list, ranges) :
					   read_old_ranges(unit, list, ranges);
}

static bool read_format(struct dwarf_stream *stream, struct unit_format *format)
{
	uint8_t type = DW_UT_compile;

	format->version = stream_unsigned(stream, 2);
	if (format->version >= 5) {
		type = stream_byte(stream);
		format->address_size = stream_byte(stream);
	}
	format->abbreviations = stream_unsigned(stream, format->offset_size);
	if (format->version < 5)
		format->address_size = stream_byte(stream);

	if (type != DW_UT_compile && type != DW_UT_partial)
		stream_skip(stream, 8); /* an id */
	if (type == DW_UT_type || type == DW_UT_split_type)
		stream_skip(stream, format->offset_size);
	return !stream->failed && format->version >= 2 && format->version <= 5 &&
	       (format->address_size == 4 || format->address_size == 8);
}

static bool is_same_format(const struct unit_format *a, const struct unit_format *b)
{
	return a->abbreviations == b->abbreviations && a->version == b->version &&
	       a->offset_size == b->offset_size && a->address_size == b->address_size;
}

static bool is_c(uint64_t language)
{
	return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
	       language == DW_LANG_C11;
}

bool dwarf_unit_enter(struct dwarf_unit *unit, uint64_t offset)
{
	struct dwarf_stream *stream = &unit->file->sections[SECTION_INFO];
	struct unit_format format = {};

	dwarf_file_step(unit->file);
	stream_seek(stream, offset);
	unit->start = offset;
	unit->end = stream_unit_end(stream, &format.offset_size);
	if (!read_format(stream, &format) || !stream_is_before(stream, unit->end)) {
		unit->end = stream->size;
		return false;
	}

	if (!is_same_format(&format, &unit->format)) {
		unit->format = format;
		unit->unread_abbreviations = format.abbreviations;
		unit->abbreviations.count = unit->steps.count = 0;
	}
	if (!dwarf_unit_next(unit, &unit->root) || unit->root.kind != ENTRY_UNIT)
		return false;

	unit->is_c = is_c(dwarf_entry_number(&unit->root, FIELD_LANGUAGE));
	unit->base_address = address_of(unit, &unit->root, FIELD_LOW_PC);
	if (unit->base_address == DWARF_ABSENT)
		unit->base_address = 0;
	return true;
}

void dwarf_unit_clear(struct dwarf_unit *unit)
{
	array_clear(&unit->abbreviations);
	array_clear(&unit->steps);
}
