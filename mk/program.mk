# Compiles and links build/pyperfd.

.PHONY: all
all: $(BUILD)/pyperfd ## build build/pyperfd

COMPILE = $(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MD -MP -c -o $@ $<
LINK = $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^

.SECONDEXPANSION:

$(BUILD)/obj/%.o: %.c | $$(GENERATED)
	@mkdir -p $(@D)
	$(call step,CC)
	$(COMPILE)

$(BUILD)/obj/generated/%.o: $(BUILD)/generated/%.c | $$(GENERATED)
	@mkdir -p $(@D)
	$(call step,CC)
	$(COMPILE)

$(ARCHIVE): $$(ARCHIVE_OBJECTS)
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/pyperfd: $(BUILD)/obj/daemon/main.o $(ARCHIVE)
	$(call step,LINK)
	$(LINK) $(LDLIBS)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
