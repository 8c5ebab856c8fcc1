#include "native/machine.h"

/* The signal frame is a siginfo_t and a ucontext_t, which has x0 to x30, sp and pc in a row. */
#define SAVED(number) (312 + 8 * (number))
#define RT_SIGNAL SIGNAL_RULE(SAVED(31), SAVED(32), SAVED(29), SAVED(19), SAVED(30))

static const struct landmark landmarks[] = {
	/* mov x8, #__NR_rt_sigreturn; svc #0 */
	LANDMARK("\x68\x11\x80\xd2\x01\x00\x00\xd4", RT_SIGNAL),
	/* The child in musl's clone: ldp x1, x0, [sp], #16; blr x1; mov x8, #__NR_exit */
	LANDMARK("\xe1\x03\xc1\xa8\x20\x00\x3f\xd6\xa8\x0b\x80\xd2", ROOT_RULE),
};

const struct machine machine_aarch64 = {
	.id = EM_AARCH64,
	.pointer_size = 8,
	.sp = 31,
	.fp = 29,
	.aux = 19,
	.link = 30,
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
};
