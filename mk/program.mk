# Compiles and links build/pyperfd, and generates what is compiled into it.

# --- Sources ---

LIBRARY_SOURCES := $(sort $(shell find userspace -name '*.c'))
PROGRAM_SOURCES := $(sort $(shell find daemon -name '*.c'))
# The sections below add to these. Every file in GENERATED exists before anything is compiled.
GENERATED :=
GENERATED_SOURCES :=

object_of = $(patsubst %.c,$(BUILD)/obj/%.o,$(patsubst $(BUILD)/%,%,$(1)))
# Everything but main(), so that tests and fuzzers link what they need.
ARCHIVE := $(BUILD)/libpyperfd.a
ARCHIVE_OBJECTS = $(call object_of,$(LIBRARY_SOURCES) $(filter-out daemon/main.c,$(PROGRAM_SOURCES)) \
	$(GENERATED_SOURCES))

# --- BPF ---

# The BPF object follows the kernel's architecture, so a 32-bit ARM program carries the arm64 one as well.
BPF_ARCHES := $(if $(filter arm%,$(ARCH)),arm aarch64,$(ARCH))
BPF_OBJECTS := $(BPF_ARCHES:%=$(BUILD)/generated/%.bpf.o)
LLVM_STRIP ?= llvm-strip

# <linux/types.h> wants the build machine's <asm/types.h>, which says nothing that BPF disagrees with.
BPF_CPPFLAGS = -Iinclude -Ibpf -I. $(patsubst %/asm,-idirafter %,$(firstword $(wildcard /usr/include/*-linux-*/asm)))
# Version 2 of the instruction set has no 32-bit jumps, whose bounds older verifiers lose track of.
BPF_CFLAGS = -target bpf -mcpu=v2 -O2 -g -Wall -Wextra -Wno-unused-parameter

$(BUILD)/generated/%.bpf.o: bpf/pyperfd.bpf.c $(wildcard bpf/*.h bpf/*/*.h walk/*.h include/*.h)
	@mkdir -p $(@D)
	$(call step,BPF)
	$(CLANG) $(BPF_CFLAGS) $(BPF_CPPFLAGS) -DARCH_HEADER='"arch/$*.h"' -c -o $@ $<
	$(LLVM_STRIP) --strip-debug $@

$(BUILD)/generated/bpf_objects.inc: $(BPF_OBJECTS)
	printf 'BPF_OBJECT(%s, "$(@D)/%s.bpf.o")\n' $(foreach arch,$(BPF_ARCHES),$(arch) $(arch)) >$@

GENERATED += $(BUILD)/generated/bpf_objects.inc

# --- CPython layouts ---

LAYOUTS := $(sort $(wildcard offsets/*.json))
GENERATED_SOURCES += $(BUILD)/generated/builtin_layouts.c

# The folder is a prerequisite so that removing a file counts as a change.
$(BUILD)/generated/builtin_layouts.c: $(LAYOUTS) offsets/.
	@mkdir -p $(@D)
	@{ echo 'const char *const builtin_layouts[] = {'; \
	for file in $(LAYOUTS); do sed 's/ //g; s/"/\\"/g; s/.*/"&"/' $$file; echo ,; done; \
	echo '0 };'; } > $@

# `make offsets` reads the layouts from CPython's headers.
# Besides the matrix: the first release of each series whose _PyRuntime has changed size since, or may differ
# from one C library to another, and that has no _Py_DebugOffsets. Releases in between are then vouched for.
OLDEST_RELEASES := 3.11.0 3.12.0
LAYOUT_SERIES := $(foreach release,$(MATRIX_RELEASES),$(call series_of,$(release)))
LAYOUT_STAMPS := $(call python_stamp,$(LAYOUT_SERIES)) $(call release_stamp,$(OLDEST_RELEASES))

.PHONY: offsets
offsets: $(LAYOUT_STAMPS) ## regenerate offsets/*.json
	$(PYTHON) offsets/generate.py --output offsets $(dir $^)

# --- The flame graph's page ---

# Each of its files becomes the bytes of an initializer.
VIEWER_PARTS := $(patsubst %,$(BUILD)/generated/%.inc,$(wildcard viewer/*))

$(BUILD)/generated/viewer/%.inc: viewer/%
	@mkdir -p $(@D)
	od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

GENERATED += $(VIEWER_PARTS)
$(BUILD)/obj/userspace/format/html.o: $(VIEWER_PARTS)

# --- The program ---

.PHONY: all
all: $(BUILD)/pyperfd ## build build/pyperfd

COMPILE = $(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MD -MP -c -o $@ $<
LINK = $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^

$(BUILD)/obj/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(call step,CC)
	$(COMPILE)

$(BUILD)/obj/generated/%.o: $(BUILD)/generated/%.c | $(GENERATED)
	@mkdir -p $(@D)
	$(call step,CC)
	$(COMPILE)

$(ARCHIVE): $(ARCHIVE_OBJECTS)
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/pyperfd: $(BUILD)/obj/daemon/main.o $(ARCHIVE)
	$(call step,LINK)
	$(LINK) $(LDLIBS)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
