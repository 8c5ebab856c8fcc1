#include "unwind/cfi_program.h"

#include <dwarf.h>

#include "unwind/cfi_state.h"

#define MAX_REMEMBERED 16
/* For all of a page's functions together. Real pages take a few thousand. */
#define MAX_INSTRUCTIONS 200000

struct program {
	struct code_page *page;
	int fd;
	struct reader reader;
	size_t budget;

	struct fde fde;
	uint64_t location;
	struct cfi_state state, initial;
	struct cfi_state remembered[MAX_REMEMBERED];
	size_t depth;
};

static enum cfi_column column_of(const struct program *program, uint64_t number)
{
	const struct machine *machine = program->page->machine;

	if (number == program->fde.cie.return_column)
		return COLUMN_RA;
	if (number == machine->fp)
		return COLUMN_FP;
	if (number == machine->aux)
		return COLUMN_AUX;
	return number == machine->sp ? COLUMN_SP : COLUMNS;
}

static void set_value(struct program *program, uint64_t number, struct cfi_value value)
{
	enum cfi_column column = column_of(program, number);

	if (column < COLUMNS)
		program->state.columns[column] = value;
}

static void restore_value(struct program *program, uint64_t number)
{
	enum cfi_column column = column_of(program, number);

	if (column < COLUMNS)
		program->state.columns[column] = program->initial.columns[column];
}

static int64_t scale(const struct program *program, uint64_t factor)
{
	return (int64_t)(factor * (uint64_t)program->fde.cie.data_alignment);
}

static struct cfi_value at_cfa(const struct program *program, uint64_t factor)
{
	return (struct cfi_value){ .place = PLACE_AT_CFA, .offset = scale(program, factor) };
}

static void paint_up_to(struct program *program, uint64_t end)
{
	cfi_state_paint(&program->state, program->fde.cie.return_column, program->page, program->location,
			end);
	program->location = end;
}

static void advance(struct program *program, uint64_t delta)
{
	uint64_t distance = delta * program->fde.cie.code_alignment;

	paint_up_to(program, program->location + MIN(distance, program->fde.end - program->location));
}

/* The operands that follow the register's number, in the instructions that describe one register. */
static struct cfi_value read_value(struct program *program, uint8_t opcode, uint64_t number)
{
	struct reader *reader = &program->reader;
	uint64_t operand;

	switch (opcode) {
	case DW_CFA_offset_extended:
		return at_cfa(program, reader_uleb(reader));
	case DW_CFA_offset_extended_sf:
		return at_cfa(program, reader_sleb(reader));
	case DW_CFA_GNU_negative_offset_extended:
		return at_cfa(program, -reader_uleb(reader));
	case DW_CFA_undefined:
		return (struct cfi_value){ .place = PLACE_UNDEFINED };
	case DW_CFA_same_value:
		return (struct cfi_value){ .place = PLACE_SAME };
	case DW_CFA_register:
		operand = reader_uleb(reader);
		return (struct cfi_value){ .place = operand == number ? PLACE_SAME : PLACE_IN_REGISTER,
					   .number = operand };
	case DW_CFA_expression:
		return cfi_value_read(reader, reader_uleb(reader));
	case DW_CFA_val_expression:
		reader_skip(reader, reader_uleb(reader));
		return (struct cfi_value){ .place = PLACE_UNKNOWN };
	default: /* DW_CFA_val_offset, signed or not */
		reader_uleb(reader);
		return (struct cfi_value){ .place = PLACE_UNKNOWN };
	}
}

static bool execute_extended(struct program *program, uint8_t opcode)
{
	struct cfi_state *state = &program->state;
	struct reader *reader = &program->reader;
	uint64_t number;

	switch (opcode) {
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state: /* the stepper strips every return address, signed or not */
		return true;
	case DW_CFA_GNU_args_size:
		reader_uleb(reader);
		return true;
	case DW_CFA_advance_loc1 ... DW_CFA_advance_loc4:
		advance(program, reader_unsigned(reader, 1U << (opcode - DW_CFA_advance_loc1)));
		return true;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
		state->form = CFA_DIRECT;
		state->number = reader_uleb(reader);
		state->offset = opcode == DW_CFA_def_cfa ? (int64_t)reader_uleb(reader) :
							   scale(program, reader_sleb(reader));
		return true;
	case DW_CFA_def_cfa_register:
		/* After an expression, the offset to go with the register is not known here. */
		state->number = reader_uleb(reader);
		if (state->form != CFA_DIRECT)
			state->form = CFA_UNKNOWN;
		return true;
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		state->offset = opcode == DW_CFA_def_cfa_offset ? (int64_t)reader_uleb(reader) :
								  scale(program, reader_sleb(reader));
		if (state->form != CFA_DIRECT)
			state->form = CFA_UNKNOWN;
		return true;
	case DW_CFA_def_cfa_expression:
		cfi_state_read_cfa(state, reader, reader_uleb(reader));
		return true;
	case DW_CFA_remember_state:
		if (program->depth == MAX_REMEMBERED)
			return false;
		program->remembered[program->depth++] = *state;
		return true;
	case DW_CFA_restore_state:
		if (!program->depth)
			return false;
		*state = program->remembered[--program->depth];
		return true;
	case DW_CFA_restore_extended:
		restore_value(program, reader_uleb(reader));
		return true;
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
	case DW_CFA_GNU_negative_offset_extended:
	case DW_CFA_undefined:
	case DW_CFA_same_value:
	case DW_CFA_register:
	case DW_CFA_expression:
	case DW_CFA_val_expression:
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		number = reader_uleb(reader);
		set_value(program, number, read_value(program, opcode, number));
		return true;
	default:
		return false;
	}
}

/* The three commonest instructions hold an operand in their low six bits. */
static bool execute(struct program *program, uint8_t opcode)
{
	uint8_t operand = opcode & 0x3f;

	switch (opcode - operand) {
	case DW_CFA_advance_loc:
		advance(program, operand);
		return true;
	case DW_CFA_offset:
		set_value(program, operand, at_cfa(program, reader_uleb(&program->reader)));
		return true;
	case DW_CFA_restore:
		restore_value(program, operand);
		return true;
	default:
		return execute_extended(program, opcode);
	}
}

static bool run(struct program *program, struct extent instructions)
{
	struct reader *reader = &program->reader;

	reader_init(reader, program->fd, instructions);
	while (reader_has_more(reader) && program->location < program->page->end) {
		if (!program->budget || !execute(program, reader_byte(reader)))
			return false;
		program->budget--;
	}
	return !reader->failed;
}

static bool paint_function(struct program *program)
{
	program->location = program->fde.start;
	/* RISC-V's CIEs name the CFA's register and leave its offset at 0. */
	program->state = program->initial = (struct cfi_state){ .form = CFA_DIRECT, .number = UINT64_MAX };
	program->depth = 0;
	if (!run(program, program->fde.cie.program))
		return false;

	program->initial = program->state;
	if (!run(program, program->fde.program))
		return false;

	paint_up_to(program, program->fde.end);
	return true;
}

int cfi_paint(struct code_page *page, struct object_file *file, enum cfi_kind kind)
{
	struct program program = { .page = page, .budget = MAX_INSTRUCTIONS };
	struct fde *fde = &program.fde;
	struct cfi_table table;
	uint64_t first, covered = 0;
	int r;

	r = cfi_table_open(&table, file, kind);
	if (r < 0)
		return r;

	program.fd = table.count ? table.entries.fd : -1;
	first = cfi_table_search(&table, page->start);
	for (uint64_t i = first; i < table.count && i - first <= CODE_PAGE_SIZE; i++) {
		cfi_table_get(&table, i, fde);
		if (fde->start >= page->end)
			break;
		if (fde->start < covered)
			continue;

		/* A damaged entry's end is not known, so it stops everything up to the next one. */
		if (fde->damaged)
			fde->end = i + 1 < table.count ? cfi_table_start(&table, i + 1) : page->end;
		if (fde->end > page->start && (fde->damaged || !paint_function(&program)))
			code_page_paint(page, fde->start, fde->end, (struct unwind_rule){});
		covered = MAX(covered, fde->end);
	}
	return 0;
}
