# Compiles the BPF objects that are built into the program.

# The BPF object follows the kernel's architecture, so a 32-bit ARM program carries the arm64 one as well.
BPF_ARCHES := $(if $(filter arm%,$(ARCH)),arm aarch64,$(ARCH))
BPF_NAMES := probe $(BPF_ARCHES)
BPF_OBJECTS := $(BPF_NAMES:%=$(BUILD)/generated/%.bpf.o)
LLVM_STRIP ?= llvm-strip

# <linux/types.h> wants the build machine's <asm/types.h>, which says nothing that BPF disagrees with.
BPF_CPPFLAGS = -Iinclude -Ibpf -I. $(if $(CROSS),,$(PACKAGE_CPPFLAGS)) \
	$(patsubst %/asm,-idirafter %,$(firstword $(wildcard /usr/include/*-linux-*/asm)))
# Version 2 of the instruction set has no 32-bit jumps, whose bounds older verifiers lose track of.
BPF_CFLAGS = -target bpf -mcpu=v2 -O2 -g -Wall -Wextra -Wno-unused-parameter
# That pass may put a loop's end before its start, and older verifiers refuse a loop that no jump closes.
BPF_CFLAGS += -mllvm -disable-block-placement
# The objects keep their line tables, which would name the folder of the checkout.
BPF_CFLAGS += -fdebug-compilation-dir=.

define compile_bpf
@mkdir -p $(@D)
$(call step,BPF)
$(CLANG) $(BPF_CFLAGS) $(BPF_CPPFLAGS) $(1) -c -o $@ $<
$(LLVM_STRIP) --strip-debug $@
endef

# Only ARM's kernels run interpreters of 32 bits that have a layout.
$(BUILD)/generated/%.bpf.o: bpf/pyperfd.bpf.c mk/bpf.mk $(wildcard bpf/*.h bpf/*/*.h walk/*.h include/*.h)
	$(call compile_bpf,-DARCH_HEADER='"arch/$*.h"' $(if $(filter arm aarch64,$*),,-DWALK_ONLY_WIDE=true))

$(BUILD)/generated/probe.bpf.o: bpf/probe.bpf.c include/probe_answers.h mk/bpf.mk
	$(call compile_bpf)

# This leaves a quarter of their size.
%.bpf.o.gz: %.bpf.o
	gzip -9n <$< >$@

$(BUILD)/generated/bpf_objects.inc: $(BPF_OBJECTS:%=%.gz)
	printf 'BPF_OBJECT(%s, "$(@D)/%s.bpf.o.gz")\n' $(foreach name,$(BPF_NAMES),$(name) $(name)) >$@

GENERATED += $(BUILD)/generated/bpf_objects.inc
