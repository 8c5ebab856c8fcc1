#include "unwind/arch/x86_64_code.h"

#include <ctype.h>

#define MAX_PREFIXES 14
#define REX_B 1
#define REX_X 2
#define REX_R 4
#define REX_W 8

/*
 * What follows each opcode: . nothing; b an immediate byte; z an immediate of 2 or 4 bytes; v one of 2, 4 or
 * 8; M a ModRM operand; B and Z that and an immediate. Besides, p is a prefix, and ? is not understood.
 */
/* clang-format off */
static const char one_byte_forms[] =
	"MMMMbz??MMMMbz??" "MMMMbz??MMMMbz??" "MMMMbzp?MMMMbzp?" "MMMMbzp?MMMMbzp?"
	"pppppppppppppppp" "................" "???MppppzZbB...." "bbbbbbbbbbbbbbbb"
	"BZ?BMMMMMMMMMMMM" "..........?....." "????....bz......" "bbbbbbbbvvvvvvvv"
	"BB?.??BZ?.??.b??" "MMMM???.MMMMMMMM" "bbbbbbbbzz?b...." "p?pp..MM......MM";
static const char two_byte_forms[] =
	"MMMM?.....?.?M.B" "MMMMMMMMMMMMMMMM" "MMMM????MMMMMMMM" "......?.????????"
	"MMMMMMMMMMMMMMMM" "MMMMMMMMMMMMMMMM" "MMMMMMMMMMMMMMMM" "BBBBMMM.MMMMMMMM"
	"zzzzzzzzzzzzzzzz" "MMMMMMMMMMMMMMMM" "??.MBM?????MBMMM" "MMMMMMMMMMBMMMMM"
	"MMBMBBBM........" "MMMMMMMMMMMMMMMM" "MMMMMMMMMMMMMMMM" "MMMMMMMMMMMMMMMM";
/* clang-format on */

struct instruction {
	uint8_t rex;
	bool narrow; /* it has the operand size prefix */
	uint16_t opcode; /* with the number of its map, as VEX counts them, in the high byte */
	uint8_t extension;
	bool in_memory;
	enum flow_register reg, rm; /* in memory, `rm` is the base */
	int64_t displacement, immediate;
};

static enum flow_register register_of(unsigned number, bool extended)
{
	static const enum flow_register from_rbx[] = { FLOW_AUX, FLOW_SP, FLOW_FP };

	return !extended && number >= 3 && number <= 5 ? from_rbx[number - 3] : FLOW_OTHER;
}

static void read_opcode(struct reader *code, struct instruction *instruction)
{
	uint8_t byte = reader_byte(code), map = 0;

	for (int i = 0; i < MAX_PREFIXES && one_byte_forms[byte] == 'p'; i++, byte = reader_byte(code)) {
		instruction->narrow |= byte == 0x66;
		instruction->rex = byte >> 4 == 4 ? byte : 0;
	}

	if (byte == 0xc5) { /* VEX in two bytes */
		map = 1;
		reader_skip(code, 1);
	} else if (byte == 0xc4 || byte == 0x62) { /* VEX in three, and EVEX */
		map = reader_byte(code) & 7;
		reader_skip(code, byte == 0xc4 ? 1 : 2);
	} else if (byte == 0x0f) {
		byte = reader_byte(code);
		map = byte == 0x38 ? 2 : byte == 0x3a ? 3 : 1;
		instruction->opcode = map << 8 | (map == 1 ? byte : reader_byte(code));
		return;
	}
	instruction->opcode = map << 8 | (map ? reader_byte(code) : byte);
}

static char form_of(uint16_t opcode)
{
	switch (opcode >> 8) {
	case 0:
		return one_byte_forms[opcode];
	case 1:
		return two_byte_forms[opcode & 0xff];
	case 3:
		return 'B';
	default:
		return 'M';
	}
}

static void read_operand(struct reader *code, struct instruction *instruction)
{
	uint8_t byte = reader_byte(code), mode = byte >> 6, base = byte & 7;
	bool indexed = false, absolute;

	instruction->extension = byte >> 3 & 7;
	instruction->reg = register_of(instruction->extension, instruction->rex & REX_R);
	instruction->in_memory = mode != 3;
	if (instruction->in_memory && base == 4) {
		byte = reader_byte(code);
		base = byte & 7;
		indexed = (byte >> 3 & 7) != 4 || (instruction->rex & REX_X);
	}

	absolute = mode == 0 && base == 5;
	instruction->rm = indexed || absolute ? FLOW_OTHER : register_of(base, instruction->rex & REX_B);
	if (absolute || mode == 1 || mode == 2)
		instruction->displacement = reader_signed(code, mode == 1 ? 1 : 4);
}

static bool decode(struct reader *code, struct instruction *instruction)
{
	bool wide;
	char form;

	read_opcode(code, instruction);
	wide = instruction->rex & REX_W;
	form = form_of(instruction->opcode);
	if (isupper(form))
		read_operand(code, instruction);
	/* Of the group that has not, neg and mul, only test has an immediate. */
	if ((instruction->opcode | 1) == 0xf7 && instruction->extension < 2)
		form = instruction->opcode == 0xf7 ? 'Z' : 'B';

	if (form == 'b' || form == 'B')
		instruction->immediate = reader_signed(code, 1);
	else if (form == 'v' && wide)
		reader_skip(code, 8);
	else if (form == 'v' || form == 'z' || form == 'Z')
		instruction->immediate = reader_signed(code, instruction->narrow && !wide ? 2 : 4);
	/* With any other extension, 8f starts one of AMD's XOP instructions. */
	return form != '?' && form != 'p' && (instruction->opcode != 0x8f || !instruction->extension);
}

static void push(struct flow_effects *effects, enum flow_register value)
{
	flow_move(effects, FLOW_SP, FLOW_SP, -8);
	flow_store(effects, value, FLOW_SP, 0);
}

static void pop(struct flow_effects *effects, enum flow_register value)
{
	flow_load(effects, value, FLOW_SP, 0);
	flow_move(effects, FLOW_SP, FLOW_SP, 8);
}

static void execute_wide(const struct instruction *instruction, struct flow_effects *effects)
{
	enum flow_register reg = instruction->reg, rm = instruction->rm;
	enum flow_register direct = instruction->in_memory ? FLOW_OTHER : rm;
	enum {
		ADD = 0,
		SUB = 5,
		CMP = 7
	};

	switch (instruction->opcode) {
	case 0x01: /* add, and, sub */
	case 0x21:
	case 0x29:
		flow_move(effects, direct, FLOW_OTHER, 0);
		break;
	case 0x03:
	case 0x23:
	case 0x2b:
		flow_move(effects, reg, FLOW_OTHER, 0);
		break;
	case 0x81:
	case 0x83:
		if (instruction->extension == ADD || instruction->extension == SUB)
			flow_move(effects, direct, direct,
				  instruction->extension == ADD ? instruction->immediate :
								  -instruction->immediate);
		else if (instruction->extension != CMP)
			flow_move(effects, direct, FLOW_OTHER, 0);
		break;
	case 0x87: /* xchg */
		flow_move(effects, direct, FLOW_OTHER, 0);
		flow_move(effects, reg, FLOW_OTHER, 0);
		break;
	case 0x89: /* mov */
		if (instruction->in_memory)
			flow_store(effects, reg, rm, instruction->displacement);
		else
			flow_move(effects, rm, reg, 0);
		break;
	case 0x8b:
		if (instruction->in_memory)
			flow_load(effects, reg, rm, instruction->displacement);
		else
			flow_move(effects, reg, rm, 0);
		break;
	case 0x8d: /* lea */
		flow_move(effects, reg, rm, instruction->displacement);
		break;
	default:
		break;
	}
}

static enum flow_kind execute(const struct instruction *instruction, struct flow_effects *effects)
{
	enum {
		CALL = 2,
		JUMP = 4,
		PUSH = 6
	};

	switch (instruction->opcode) {
	case 0x50 ... 0x5f:
		(instruction->opcode & 8 ? pop : push)(
			effects, register_of(instruction->opcode & 7, instruction->rex & REX_B));
		return FLOW_NEXT;
	case 0x68: /* an immediate, and the flags */
	case 0x6a:
	case 0x9c:
		push(effects, FLOW_OTHER);
		return FLOW_NEXT;
	case 0x8f:
	case 0x9d:
		pop(effects, FLOW_OTHER);
		return FLOW_NEXT;
	case 0xc9: /* leave */
		flow_move(effects, FLOW_SP, FLOW_FP, 0);
		pop(effects, FLOW_FP);
		return FLOW_NEXT;
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
	case 0x180 ... 0x18f:
		return FLOW_BRANCH;
	case 0x90: /* nop */
	case 0x11f:
		return FLOW_PADDING;
	case 0xe8:
		return FLOW_CALL;
	case 0xe9:
	case 0xeb:
		return FLOW_JUMP;
	case 0xc3:
		return FLOW_RETURN;
	case 0xcc: /* int3, hlt, ud2 */
	case 0xf4:
	case 0x10b:
		return FLOW_END;
	case 0xff:
		if (instruction->extension == PUSH)
			push(effects, FLOW_OTHER);
		return instruction->extension == CALL ? FLOW_CALL :
		       instruction->extension == JUMP ? FLOW_END :
							FLOW_NEXT;
	default:
		if (instruction->rex & REX_W)
			execute_wide(instruction, effects);
		return FLOW_NEXT;
	}
}

struct flow_step x86_64_execute(struct reader *code, struct flow_effects *effects)
{
	struct instruction instruction = {};
	uint64_t start = code->position;

	if (!decode(code, &instruction))
		return (struct flow_step){ .kind = FLOW_UNKNOWN };
	return (struct flow_step){ execute(&instruction, effects),
				   (int64_t)(code->position - start) + instruction.immediate };
}
