/* x86_64 functions without unwind data. The labels that start with "in_" are looked up by a test. */
	.macro function name
	.balign 16
	.type \name, @function
\name:
	.endm

	.text
	function leaf
	vfmadd231pd 64(%rdi,%rax,8), %zmm1, %zmm2
	vpermpd $0xb1, %ymm0, %ymm0
	movabs $0xc3c3c3c3c3c3c3c3, %rax
	testw $0x5555, (%rdi)
in_leaf:
	ret

	/* As OpenBLAS's kernels have it. */
	function aligned_frame
	sub $96, %rsp
	mov %rbx, (%rsp)
	mov %rbp, 8(%rsp)
	mov %rsp, %rbx
	sub $0x7080, %rsp
	and $-4096, %rsp
in_aligned_frame:
	dec %rbp
	jnz in_aligned_frame
	mov %rbx, %rsp
	mov (%rsp), %rbx
	mov 8(%rsp), %rbp
in_epilogue:
	add $96, %rsp
	ret

	function long_function
	push %rbp
	.fill 5000, 1, 0xf8
in_next_page:
	pop %rbp
	ret

	function lost_frame
	mov %rsi, %rsp
in_lost_frame:
	jmp *%rdi

	function unbalanced
	push %rax
in_unbalanced:
	ret

	function growing_loop
in_growing_loop:
	push %rax
	jmp in_growing_loop

	function leaf.cold
in_cold_part:
	jmp leaf
