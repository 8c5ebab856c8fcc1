/*
 * Runs x86_64 code from memory that has no file, as a JIT does. Each routine takes a number of rounds and a
 * function, and most use rbp and rbx for their own ends.
 */
#include <string.h>
#include <sys/mman.h>

#define ARENA_SIZE 65536

#define ROUTINE(name, body)                                                                       \
	extern const char name##_start[], name##_end[];                                           \
	__asm__(".pushsection .rodata\n" #name "_start:\n" body "\n" #name "_end:\n.popsection"); \
	long run_##name(long rounds)                                                              \
	{                                                                                         \
		return load(name##_start, name##_end)(rounds, called_back) + 1;                   \
	}

#define ENTER "push %rbx; push %rbp; push %r12; mov $8, %ebp; mov %rdi, %rbx;"
#define LEAVE "pop %r12; pop %rbp; pop %rbx; ret;"
/* What a search of the stack would take for a return address. */
#define DECOY "lea 1(%rsi), %rax; mov %rax, (%rsp); mov %rax, 16(%rsp);"
#define WORK(count) "1: .rept " #count "; imul $3, %r12, %r12; .endr; dec %rbx; jnz 1b;"

typedef long routine(long rounds, long (*function)(long));

__attribute__((noinline)) long called_back(long rounds)
{
	volatile long left = rounds;

	while (left)
		left--;
	return rounds;
}

/* Every routine takes the place of the one before. */
static routine *load(const char *start, const char *end)
{
	static const char *loaded;
	static void *arena;

	if (!arena)
		arena = mmap(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (loaded != start)
		memcpy(arena, loaded = start, end - start);
	return arena;
}

/* Their loops are the same bytes at the same address, and far from what differs. */
#define APART ".fill 128, 1, 0x90;"
ROUTINE(small_frame, ENTER "sub $0x100, %rsp;" DECOY "jmp 1f;" APART WORK(2) "jmp 2f;" APART "2:"
									     "add $0x100, %rsp;" LEAVE)
ROUTINE(large_frame, ENTER "sub $0x300, %rsp;" DECOY "jmp 1f;" APART WORK(2) "jmp 2f;" APART "2:"
									     "add $0x300, %rsp;" LEAVE)
/* A matrix kernel, with a loop that is several pages long. */
ROUTINE(unrolled, ENTER "shr $10, %rbx; sub $64, %rsp;" DECOY WORK(3000) "add $64, %rsp;" LEAVE)
ROUTINE(realigned,
	ENTER "mov %rsp, %rbp; sub $512, %rsp; and $-256, %rsp; mov %rbp, 8(%rsp); mov $8, %ebp;" DECOY WORK(
		2) "mov 8(%rsp), %rsp;" LEAVE)
ROUTINE(calling, ENTER "sub $32, %rsp;" DECOY "call *%rsi; add $32, %rsp;" LEAVE)
/* No path can be followed through a computed jump. rbp is still the caller's, as if this had no caller. */
ROUTINE(opaque, "push %rbx; push %r12; mov %rdi, %rbx; sub $40, %rsp;" DECOY WORK(
			2) "lea 2f(%rip), %rax; jmp *%rax; 2: add $40, %rsp; pop %r12; pop %rbx; ret;")
