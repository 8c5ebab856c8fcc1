# What the program is made of. Other files under mk/ add what they generate to GENERATED, which exists
# before anything is compiled, and name the generated C files in GENERATED_SOURCES.

LIBRARY_SOURCES := $(sort $(shell find userspace -name '*.c'))
PROGRAM_SOURCES := $(sort $(shell find daemon -name '*.c'))
GENERATED :=
GENERATED_SOURCES :=

object_of = $(patsubst %.c,$(BUILD)/obj/%.o,$(patsubst $(BUILD)/%,%,$(1)))
# Everything but main(), so that tests and fuzzers link what they need.
ARCHIVE := $(BUILD)/libpyperfd.a
ARCHIVE_OBJECTS = $(call object_of,$(LIBRARY_SOURCES) $(filter-out daemon/main.c,$(PROGRAM_SOURCES)) \
	$(GENERATED_SOURCES))
