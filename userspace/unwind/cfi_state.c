#include "unwind/cfi_state.h"

#include <dwarf.h>
#include <string.h>

#define PLT_STUB_SIZE 16

static bool read_base(struct reader *reader, uint64_t *ret_number, int64_t *ret_offset)
{
	uint8_t operation = reader_byte(reader);

	if (operation < DW_OP_breg0 || operation > DW_OP_breg31)
		return false;

	*ret_number = operation - DW_OP_breg0;
	*ret_offset = reader_sleb(reader);
	return true;
}

/* What follows DW_OP_breg16 in the x86_64 linkers' expression: + ((rip & 15) >= THRESHOLD) << 3. */
static enum cfa_form read_plt_tail(struct reader *reader, uint64_t *ret_threshold)
{
	uint8_t tail[] = { 0, DW_OP_lit15, DW_OP_and, 0, DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus };
	uint8_t found[sizeof(tail)];

	reader_bytes(reader, found, sizeof(found));
	tail[3] = found[3];
	*ret_threshold = (uint8_t)(found[3] - DW_OP_lit0);
	return memcmp(found, tail, sizeof(tail)) == 0 && *ret_threshold < PLT_STUB_SIZE ? CFA_PLT :
											  CFA_UNKNOWN;
}

/* What follows the second register in OpenSSL's Montgomery multiplication, whose frame has a variable size. */
static enum cfa_form read_indexed_tail(struct reader *reader, uint64_t *ret_extra)
{
	const uint8_t tail[] = { 0, DW_OP_lit8, DW_OP_mul, DW_OP_plus, DW_OP_deref, DW_OP_plus_uconst };
	uint8_t found[sizeof(tail)];

	reader_bytes(reader, found, sizeof(found));
	*ret_extra = reader_uleb(reader);
	return memcmp(found, tail, sizeof(tail)) == 0 ? CFA_INDEXED : CFA_UNKNOWN;
}

static enum cfa_form read_form(struct cfi_state *state, struct reader *reader, uint64_t end)
{
	uint8_t operation;

	if (!read_base(reader, &state->number, &state->offset))
		return CFA_UNKNOWN;
	if (reader->position == end)
		return CFA_DIRECT;

	operation = reader_byte(reader);
	switch (operation) {
	case DW_OP_breg0 ... DW_OP_breg15:
		state->index = operation - DW_OP_breg0;
		return read_indexed_tail(reader, &state->extra);
	case DW_OP_breg16:
		return read_plt_tail(reader, &state->extra);
	case DW_OP_deref:
		if (reader->position == end)
			return CFA_INDIRECT;
		if (reader_byte(reader) != DW_OP_plus_uconst)
			return CFA_UNKNOWN;
		state->extra = reader_uleb(reader);
		return CFA_INDIRECT;
	default:
		return CFA_UNKNOWN;
	}
}

void cfi_state_read_cfa(struct cfi_state *state, struct reader *reader, uint64_t size)
{
	uint64_t start = reader->position;

	state->extra = 0;
	state->form = read_form(state, reader, start + size);
	if (reader->position != start + size)
		state->form = CFA_UNKNOWN;
	reader_seek(reader, start);
	reader_skip(reader, size);
}

struct cfi_value cfi_value_read(struct reader *reader, uint64_t size)
{
	struct cfi_value value = { .place = PLACE_AT_REGISTER };
	uint64_t start = reader->position;

	if (!read_base(reader, &value.number, &value.offset) || reader->position != start + size)
		value.place = PLACE_UNKNOWN;
	reader_seek(reader, start);
	reader_skip(reader, size);
	return value;
}

static bool to_slot(int64_t offset, __s16 *ret)
{
	*ret = (__s16)SLOT(offset);
	return (int64_t)*ret * UNWIND_SLOT_UNIT == offset;
}

static bool reduce_cfa(const struct cfi_state *state, const struct machine *machine, struct unwind_rule *rule)
{
	rule->base = state->number == machine->fp  ? UNWIND_FP :
		     state->number == machine->aux ? UNWIND_AUX :
						     UNWIND_SP;
	if (rule->base == UNWIND_SP && state->number != machine->sp) {
		if (state->number >= machine->register_count || state->form == CFA_INDEXED)
			return false;
		rule->flags = UNWIND_FROM_REGISTER;
		rule->number = state->number;
	} else if (state->form == CFA_INDEXED) {
		rule->flags = UNWIND_INDEXED;
		rule->number = state->index;
	}

	rule->cfa_offset = (__s32)state->offset;
	if (state->form == CFA_INDIRECT || state->form == CFA_INDEXED) {
		rule->flags |= UNWIND_INDIRECT;
		rule->extra = (__s16)state->extra;
	}
	/* longjmp() and its like say that the caller's stack pointer is something other than the CFA. */
	return state->form != CFA_UNKNOWN && rule->cfa_offset == state->offset && state->extra <= INT16_MAX &&
	       state->offset < INT32_MAX - 8 && state->columns[COLUMN_SP].place == PLACE_SAME;
}

static bool reduce_return_address(const struct cfi_value *value, uint64_t return_column,
				  const struct machine *machine, struct unwind_rule *rule)
{
	switch (value->place) {
	case PLACE_SAME:
		return return_column == machine->link && !machine->calls_push;
	case PLACE_IN_REGISTER:
		return value->number == machine->link;
	case PLACE_AT_CFA:
		return value->offset && to_slot(value->offset, &rule->ra);
	default:
		return false;
	}
}

static bool is_relative_to_fp(const struct cfi_value *value, const struct machine *machine)
{
	return value->place == PLACE_AT_REGISTER && value->number == machine->fp;
}

static bool reduce_saved(const struct cfi_value *value, const struct machine *machine,
			 const struct unwind_rule *rule, __s16 *ret)
{
	bool from_fp = rule->flags & UNWIND_SLOTS_FROM_FP;

	if (value->place == PLACE_SAME || value->place == PLACE_UNDEFINED)
		return true;
	if (value->place == PLACE_AT_CFA)
		return !from_fp && value->offset && to_slot(value->offset, ret);
	if (!is_relative_to_fp(value, machine))
		return false;
	/* GCC keeps these after leaving a realigned frame, but the CFA's return to sp gives it away. */
	return from_fp ? to_slot(value->offset, ret) : rule->base == UNWIND_SP && !rule->flags;
}

static struct unwind_rule reduce(const struct cfi_state *state, uint64_t return_column,
				 const struct machine *machine)
{
	const struct cfi_value *columns = state->columns;
	struct cfi_value fp = columns[COLUMN_FP];
	struct unwind_rule rule = {};

	if (columns[COLUMN_RA].place == PLACE_UNDEFINED)
		return (struct unwind_rule)ROOT_RULE;
	if (!reduce_cfa(state, machine, &rule))
		return (struct unwind_rule){};

	/* libffi on aarch64 saves fp at the CFA itself, which only a slot measured from fp can say. */
	if (rule.base == UNWIND_FP && !rule.flags && fp.place == PLACE_AT_CFA && !fp.offset)
		fp = (struct cfi_value){ .place = PLACE_AT_REGISTER,
					 .number = machine->fp,
					 .offset = rule.cfa_offset };
	if (rule.base == UNWIND_FP && is_relative_to_fp(&fp, machine))
		rule.flags |= UNWIND_SLOTS_FROM_FP;
	if (!reduce_return_address(&columns[COLUMN_RA], return_column, machine, &rule) ||
	    !reduce_saved(&fp, machine, &rule, &rule.fp) ||
	    !reduce_saved(&columns[COLUMN_AUX], machine, &rule, &rule.aux))
		return (struct unwind_rule){};
	return rule;
}

void cfi_state_paint(const struct cfi_state *state, uint64_t return_column, struct code_page *page,
		     uint64_t start, uint64_t end)
{
	struct unwind_rule rule;

	start = MAX(start, page->start);
	end = MIN(end, page->end);
	if (start >= end)
		return;

	rule = reduce(state, return_column, page->machine);
	code_page_paint(page, start, end, rule);
	if (state->form != CFA_PLT || rule.base != UNWIND_SP)
		return;

	for (uint64_t at = start; at < end; at++)
		if (at % PLT_STUB_SIZE >= state->extra)
			page->rules[at - page->start].cfa_offset += 8;
}
