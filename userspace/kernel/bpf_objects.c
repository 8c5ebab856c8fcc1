#include "kernel/bpf_objects.h"

#include <string.h>
#include <sys/personality.h>
#include <sys/utsname.h>

#include "base/text.h"

#define BPF_OBJECT(arch, path)                                                                     \
	__asm__(".pushsection .rodata\n.balign 8\nbpf_" #arch ": .incbin \"" path "\"\nbpf_" #arch \
		"_end:\n.popsection");                                                             \
	__attribute__((visibility("hidden"))) extern const char bpf_##arch[], bpf_##arch##_end[];
#include "bpf_objects.inc"
#undef BPF_OBJECT

static const struct {
	const char *machine; /* the start of uname's answer */
	const char *start, *end;
} objects[] = {
#define BPF_OBJECT(arch, path) { #arch, bpf_##arch, bpf_##arch##_end },
#include "bpf_objects.inc"
#undef BPF_OBJECT
};

static struct utsname kernel_names(void)
{
	int persona = personality(0xffffffff);
	struct utsname names;

	/* Under linux32, a 64-bit kernel passes itself off as a 32-bit one. */
	personality(persona & ~PER_MASK);
	uname(&names);
	personality(persona);
	return names;
}

/* 64-bit ARM is "aarch64". */
bool kernel_is_32_bit(void)
{
	const struct utsname names = kernel_names();

	return text_starts_with(names.machine, "arm");
}

const void *bpf_object_for_kernel(size_t *ret_size)
{
	const struct utsname names = kernel_names();

	for (size_t i = 0; i < ARRAY_SIZE(objects); i++) {
		if (text_starts_with(names.machine, objects[i].machine)) {
			*ret_size = objects[i].end - objects[i].start;
			return objects[i].start;
		}
	}
	return NULL;
}
