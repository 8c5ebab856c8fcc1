/*
 * How to get from a native frame to its caller: what .eh_frame, .debug_frame or .ARM.exidx say, reduced to
 * the registers that finding a caller can depend on.
 *
 *            x86_64   aarch64   riscv64   arm
 *     fp     rbp      x29       s0        r7
 *     aux    rbx      x19       s1        r11
 *     link   -        x30       ra        lr
 */
#pragma once

#include <linux/types.h>

/* Rules are compiled and loaded one page of a file at a time, whatever the target's page size. */
#define CODE_PAGE_SHIFT 12
#define CODE_PAGE_SIZE (1U << CODE_PAGE_SHIFT)

/* Slots count in units of this many bytes. */
#define UNWIND_SLOT_UNIT 4

/* Where the canonical frame address (CFA), which is the caller's stack pointer, is measured from. */
enum unwind_base {
	UNWIND_STOP, /* the caller cannot be found from here */
	UNWIND_ROOT, /* there is no caller: this is the thread's first frame */
	UNWIND_SP,
	UNWIND_FP,
	UNWIND_AUX,
};

enum unwind_flags {
	/* CFA = *(base + cfa_offset) + extra bytes, as in a function that realigns its stack. */
	UNWIND_INDIRECT = 1 << 0,
	/* Slots are measured from fp, not from the CFA, but for `ra`; `fp` is saved even if its slot is 0. */
	UNWIND_SLOTS_FROM_FP = 1 << 1,
	/*
	 * A signal trampoline. CFA = *(sp + cfa_offset), slots are measured from sp, `ra` holds the
	 * interrupted instruction itself and `extra` is the slot of the link register.
	 */
	UNWIND_SIGNAL = 1 << 2,
	/* No unwind data covers the code: the rule assumes a frame pointer, and its result needs checking. */
	UNWIND_GUESS = 1 << 3,
	/*
	 * The register `number` takes the place of the base, or counts words of 8 bytes that are added to it.
	 * Assembly does so. Only the innermost frames have that register.
	 */
	UNWIND_FROM_REGISTER = 1 << 4,
	UNWIND_INDEXED = 1 << 5,
	/* The caller may be on another stack, and so below. With UNWIND_ROOT, that stack is out of reach. */
	UNWIND_OTHER_STACK = 1 << 6,
	/* The greenlet module's code. Above the outermost Python frame, its callers have been overwritten. */
	UNWIND_GREENLET = 1 << 7,
};

struct unwind_rule {
	__u8 base; /* enum unwind_base */
	__u8 flags; /* enum unwind_flags */
	__s16 extra;
	__s32 cfa_offset; /* in bytes */
	/* Where the caller's values were saved. 0 means in the register: for `ra`, the link register. */
	__s16 ra;
	__s16 fp;
	__s16 aux;
	__u16 number; /* DWARF's, of a register that the flags call for; else 0 */
};
