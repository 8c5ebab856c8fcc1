#include "unwind/arch/x86_64_code.h"
#include "unwind/machine.h"

/* The return from a handler leaves rsp at a ucontext_t. */
#define RT_SIGNAL SIGNAL_RULE(160, 168, 120, 128, 104)
#define FRAMELESS                                                                         \
	{                                                                                 \
		.base = UNWIND_SP, .flags = UNWIND_GUESS, .cfa_offset = 8, .ra = SLOT(-8) \
	}

static const struct landmark landmarks[] = {
	/* mov $__NR_rt_sigreturn, %rax; syscall */
	LANDMARK("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", RT_SIGNAL),
	/* The child in musl's clone: xor %ebp, %ebp; pop %rdi; call *%r9; mov %eax, %edi */
	LANDMARK("\x31\xed\x5f\x41\xff\xd1\x89\xc7", ROOT_RULE),
	/* glibc's unwind data ends at clone and clone3: mov $NUMBER, %eax; syscall; test %rax, %rax */
	LANDMARK("\xb8\x38\x00\x00\x00\x0f\x05\x48\x85\xc0", FRAMELESS),
	LANDMARK("\xb8\xb3\x01\x00\x00\x0f\x05\x48\x85\xc0", FRAMELESS),
};

/* `mov variable(%rip), %rax; ret`, perhaps after an endbr64. */
static bool decode_getter(const uint8_t code[static GETTER_SIZE], int64_t *ret_distance)
{
	static const uint8_t landing_pad[] = { 0xf3, 0x0f, 0x1e, 0xfa }, load[] = { 0x48, 0x8b, 0x05 };
	size_t start = memcmp(code, landing_pad, sizeof(landing_pad)) == 0 ? sizeof(landing_pad) : 0;
	int32_t displacement;
	size_t end = start + sizeof(load) + sizeof(displacement);

	if (memcmp(code + start, load, sizeof(load)) != 0 || code[end] != 0xc3)
		return false;

	memcpy(&displacement, code + start + sizeof(load), sizeof(displacement));
	*ret_distance = (int64_t)end + displacement;
	return true;
}

const struct machine machine_x86_64 = {
	.name = "x86_64",
	.id = EM_X86_64,
	.pointer_size = 8,
	.sp = 7,
	.fp = 6,
	.aux = 3,
	.link = 5, /* rdi, where vfork() keeps its return address while the child uses the stack */
	.register_count = 16,
	.calls_push = true,
	.at_entry = { .base = UNWIND_SP, .cfa_offset = 8, .ra = SLOT(-8) },
	.guess = { .base = UNWIND_FP,
		   .flags = UNWIND_GUESS,
		   .cfa_offset = 16,
		   .ra = SLOT(-8),
		   .fp = SLOT(-16) },
	.plt_header_size = 16,
	.plt_stub_size = 16,
	.plt_frameless_size = 7,
	.landmarks = landmarks,
	.landmark_count = ARRAY_SIZE(landmarks),
	.execute = x86_64_execute,
	.padding = "\x0f\x1f\x2e\x40\x44\x66\x80\x84\x90\xcc",
	.return_code = "\xc3",
	.entry_alignment = 16,
	.decode_getter = decode_getter,
};
