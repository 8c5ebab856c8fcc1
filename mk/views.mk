# The flame graph's page is compiled into the program: each of its files becomes the bytes of an initializer.

FLAMEGRAPH_PARTS := $(patsubst userspace/format/%,$(BUILD)/generated/%.inc,$(wildcard userspace/format/flamegraph/*))

$(BUILD)/generated/flamegraph/%.inc: userspace/format/flamegraph/%
	@mkdir -p $(@D)
	od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

GENERATED += $(FLAMEGRAPH_PARTS)
$(BUILD)/obj/userspace/format/html.o: $(FLAMEGRAPH_PARTS)
