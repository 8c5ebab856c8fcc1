# The flame graph's page is compiled into the program: each of its files becomes the bytes of an initializer.

VIEWER_PARTS := $(patsubst %,$(BUILD)/generated/%.inc,$(wildcard viewer/*))

$(BUILD)/generated/viewer/%.inc: viewer/%
	@mkdir -p $(@D)
	od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

GENERATED += $(VIEWER_PARTS)
$(BUILD)/obj/userspace/format/html.o: $(VIEWER_PARTS)
