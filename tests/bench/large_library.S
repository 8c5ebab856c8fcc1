/* 300 MiB of code: 300,000 functions that return at once, each with a symbol and unwind data. */
	.macro function
	.balign 1024, 0
	.type function_\@, @function
function_\@:
	.cfi_startproc
	ret
	.cfi_endproc
	.size function_\@, . - function_\@
	.endm

	.text
	.rept 300000
	function
	.endr

	.section .note.GNU-stack, "", @progbits
