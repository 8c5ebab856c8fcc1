#include "unwind/machine.h"

/* The signal frame is a siginfo_t and a ucontext_t, which has x0 to x30, sp and pc in a row. */
#define SAVED(number) (312 + 8 * (number))
#define RT_SIGNAL SIGNAL_RULE(SAVED(31), SAVED(32), SAVED(29), SAVED(19), SAVED(30))

static const struct landmark landmarks[] = {
	/* mov x8, #__NR_rt_sigreturn; svc #0 */
	LANDMARK("\x68\x11\x80\xd2\x01\x00\x00\xd4", RT_SIGNAL),
	/* The child in musl's clone: ldp x1, x0, [sp], #16; blr x1; mov x8, #__NR_exit */
	LANDMARK("\xe1\x03\xc1\xa8\x20\x00\x3f\xd6\xa8\x0b\x80\xd2", ROOT_RULE),
};

static uint32_t bits(uint32_t word, unsigned lowest, unsigned count)
{
	return word >> lowest & ((1U << count) - 1);
}

static int64_t signed_bits(uint32_t word, unsigned lowest, unsigned count)
{
	return extend_sign(bits(word, lowest, count), count);
}

/* Number 31 is sp only as a base, or beside an immediate. Elsewhere it is the zero register. */
static enum flow_register register_at(uint32_t word, unsigned lowest, bool may_be_sp)
{
	switch (bits(word, lowest, 5)) {
	case 19:
		return FLOW_AUX;
	case 29:
		return FLOW_FP;
	case 30:
		return FLOW_LINK;
	case 31:
		return may_be_sp ? FLOW_SP : FLOW_OTHER;
	default:
		return FLOW_OTHER;
	}
}

enum indexing {
	INDEX_AFTER = 1,
	INDEX_BEFORE = 3, /* the other two leave the base as it is */
};

/* A load or a store of one register or of a pair. Only whole general registers can be saved. */
static void transfer(struct flow_effects *effects, uint32_t word, size_t count, bool whole,
		     enum indexing indexing, int64_t offset)
{
	enum flow_register base = register_at(word, 5, true);

	for (size_t i = 0; whole && i < count; i++)
		(bits(word, 22, 1) ? flow_load :
				     flow_store)(effects, register_at(word, 10 * i, false), base,
						 (indexing == INDEX_AFTER ? 0 : offset) + 8 * (int64_t)i);
	if (indexing == INDEX_AFTER || indexing == INDEX_BEFORE)
		flow_move(effects, base, base, offset);
}

static void execute_data(uint32_t word, struct flow_effects *effects)
{
	uint32_t size = bits(word, 30, 2), vector = bits(word, 26, 1);
	bool whole = size == 3 && !vector && !bits(word, 23, 1);

	if ((word & 0xbf800000) == 0x91000000) /* add or sub with an immediate, and mov to or from sp */
		flow_move(effects, register_at(word, 0, true), register_at(word, 5, true),
			  (bits(word, 30, 1) ? -1 : 1) *
				  (int64_t)(bits(word, 10, 12) << 12 * bits(word, 22, 1)));
	else if ((word & 0xbfe00000) == 0x8b200000 ||
		 (word & 0xff800000) == 0x92000000) /* add or sub with a register; and */
		flow_move(effects, register_at(word, 0, true), FLOW_OTHER, 0);
	else if ((word & 0x3a000000) == 0x28000000) /* ldp, stp */
		transfer(effects, word, 2, size == 2 && !vector, bits(word, 23, 2),
			 signed_bits(word, 15, 7) * (4 << (vector ? size : size / 2)));
	else if ((word & 0x3b200000) == 0x38000000) /* ldr, str */
		transfer(effects, word, 1, whole, bits(word, 10, 2), signed_bits(word, 12, 9));
	else if ((word & 0x3b000000) == 0x39000000) /* the same with a scaled offset */
		transfer(effects, word, 1, whole, 0, 8 * (int64_t)bits(word, 10, 12));
}

static struct flow_step execute(struct reader *code, struct flow_effects *effects)
{
	uint32_t word = reader_unsigned(code, 4);

	if ((word & 0xfc000000) == 0x14000000) /* b */
		return (struct flow_step){ FLOW_JUMP, 4 * signed_bits(word, 0, 26) };
	if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) /* b.cond, cbz, cbnz */
		return (struct flow_step){ FLOW_BRANCH, 4 * signed_bits(word, 5, 19) };
	if ((word & 0x7e000000) == 0x36000000) /* tbz, tbnz */
		return (struct flow_step){ FLOW_BRANCH, 4 * signed_bits(word, 5, 14) };
	if ((word & 0xfc000000) == 0x94000000 || (word & 0xfeff0000) == 0xd63f0000) /* bl, blr */
		return (struct flow_step){ .kind = FLOW_CALL };
	if ((word & 0xffff0000) == 0xd65f0000) /* ret */
		return (struct flow_step){ .kind = FLOW_RETURN };
	if ((word & 0xfeff0000) == 0xd61f0000 || (word & 0xffe00000) == 0xd4200000 ||
	    !(word >> 16)) /* br, brk, udf */
		return (struct flow_step){ .kind = FLOW_END };

	execute_data(word, effects);
	return (struct flow_step){ .kind = word == 0xd503201f ? FLOW_PADDING : FLOW_NEXT };
}

const struct machine machine_aarch64 = {
	.name = "aarch64",
	.id = EM_AARCH64,
	.pointer_size = 8,
	.sp = 31,
	.fp = 29,
	.aux = 19,
	.link = 30,
	.register_count = 32,
	.signs_returns = true,
	.at_entry = { .base = UNWIND_SP },
	.guess = { .base = UNWIND_FP,
		   .flags = UNWIND_GUESS,
		   .cfa_offset = 16,
		   .ra = SLOT(-8),
		   .fp = SLOT(-16) },
	.plt_header_size = 32,
	.plt_stub_size = 16,
	.plt_frameless_size = 16,
	.landmarks = landmarks,
	.landmark_count = ARRAY_SIZE(landmarks),
	.execute = execute,
	.padding = "\x1f\x20\x03\xd5",
	.return_code = "\xc0\x03\x5f\xd6",
	.entry_alignment = 4,
};
