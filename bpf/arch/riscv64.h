/* riscv64: the thread pointer is tp among the saved user registers. The kernel uses the live one itself. */
#pragma once

#include "kernel_types.h"

#define ARCH_REGISTERS_SIZE (36 * 8)
#define ARCH_STACK_SIZE 16384
#define ARCH_STACK_PADDING 0

enum {
	EPC = 0,
	RA = 1,
	SP = 2,
	TP = 4,
	S0 = 8,
	S1 = 9,
	ORIG_A0 = 35
};

static __always_inline __u64 arch_interrupted_pc(const void *context)
{
	return ((const __u64 *)context)[EPC];
}

static __always_inline __u64 arch_thread_pointer_after_exec(const struct task_struct *task)
{
	return 0;
}

static __always_inline void arch_user_state(const struct task_struct *task,
					    const union saved_registers *saved, struct user_state *ret)
{
	ret->registers = (struct registers){
		.pc = saved->wide[EPC],
		.sp = saved->wide[SP],
		.fp = saved->wide[S0],
		.aux = saved->wide[S1],
		.link = saved->wide[RA],
	};
	ret->argument = saved->wide[ORIG_A0];
	ret->thread_pointer = saved->wide[TP];
}
