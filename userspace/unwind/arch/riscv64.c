#include "unwind/machine.h"

/* The signal frame is a siginfo_t and a ucontext_t, which has pc and x1 to x31 in a row. */
#define SAVED(number) (304 + 8 * (number))
#define RT_SIGNAL SIGNAL_RULE(SAVED(2), SAVED(0), SAVED(8), SAVED(9), SAVED(1))

static const struct landmark landmarks[] = {
	/* li a7, __NR_rt_sigreturn; ecall */
	LANDMARK("\x93\x08\xb0\x08\x73\x00\x00\x00", RT_SIGNAL),
	/* The child in clone: ld a1, 0(sp); ld a0, 8(sp); jalr a1; li a7, __NR_exit */
	LANDMARK("\x82\x65\x22\x65\x82\x95\x93\x08\xd0\x05", ROOT_RULE),
};

const struct machine machine_riscv64 = {
	.name = "riscv64",
	.id = EM_RISCV,
	.pointer_size = 8,
	.sp = 2,
	.fp = 8,
	.aux = 9,
	.link = 1,
	.register_count = 32,
	.at_entry = { .base = UNWIND_SP },
	.guess = { .base = UNWIND_FP, .flags = UNWIND_GUESS, .ra = SLOT(-8), .fp = SLOT(-16) },
	.plt_header_size = 32,
	.plt_stub_size = 16,
	.plt_frameless_size = 16,
	.landmarks = landmarks,
	.landmark_count = ARRAY_SIZE(landmarks),
};
