#include "unwind/arch/arm_exidx.h"
#include "unwind/machine.h"

/* The signal frame is a ucontext_t, which has r0 to r15 in a row. With SA_SIGINFO a siginfo_t comes first. */
#define SIGNAL_AT(r0) SIGNAL_RULE((r0) + 52, (r0) + 60, (r0) + 28, (r0) + 44, (r0) + 56)
#define SIGNAL SIGNAL_AT(32)
#define RT_SIGNAL SIGNAL_AT(160)

static const struct landmark landmarks[] = {
	/* mov r7, #__NR_sigreturn or #__NR_rt_sigreturn; svc #0. In ARM code, then in Thumb-2. */
	LANDMARK("\x77\x70\xa0\xe3\x00\x00\x00\xef", SIGNAL),
	LANDMARK("\xad\x70\xa0\xe3\x00\x00\x00\xef", RT_SIGNAL),
	LANDMARK("\x4f\xf0\x77\x07\x00\xdf", SIGNAL),
	LANDMARK("\x4f\xf0\xad\x07\x00\xdf", RT_SIGNAL),
	/* The child in glibc's clone: ldr r0, [sp, #4]; ldr ip, [sp], #8; blx ip. Likewise in both. */
	LANDMARK("\x04\x00\x9d\xe5\x08\xc0\x9d\xe4\x3c\xff\x2f\xe1", ROOT_RULE),
	LANDMARK("\x01\x98\x5d\xf8\x08\xcb\xe0\x47", ROOT_RULE),
};

/* There is no guess: where a frame pointer points differs between ARM and Thumb, and GCC and Clang. */
const struct machine machine_arm = {
	.name = "arm",
	.id = EM_ARM,
	.pointer_size = 4,
	.sp = 13,
	.fp = 7,
	.aux = 11,
	.link = 14,
	.register_count = 16,
	.mode_bits = 1,
	.at_entry = { .base = UNWIND_SP },
	.plt_header_size = 20,
	.plt_stub_size = 12,
	.plt_frameless_size = 12,
	.landmarks = landmarks,
	.landmark_count = ARRAY_SIZE(landmarks),
	.paint = arm_exidx_paint,
};
